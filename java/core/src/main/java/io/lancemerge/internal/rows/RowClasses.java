package io.lancemerge.internal.rows;

import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.type.TypeFactory;
import io.lancemerge.Dimension;
import io.lancemerge.internal.Arguments;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;

/**
 * Finds the properties of records and beans. It remembers them only for one call, so that it keeps
 * no class loader alive.
 */
final class RowClasses {
  private static final TypeFactory TYPES = TypeFactory.defaultInstance();

  private final Map<Class<?>, RowClass> ofValues = new HashMap<>();

  static JavaType typeOf(Class<?> type) {
    return TYPES.constructType(type);
  }

  /** The class of a value that was not declared as a record or bean. */
  RowClass ofValue(Object value) {
    RowClass found = ofValues.computeIfAbsent(value.getClass(), type -> of(typeOf(type)));
    if (found.properties.isEmpty()) {
      throw Unfit.otherKind();
    }
    return found;
  }

  /** The class of a source's or a scan's rows. */
  static RowClass ofRows(Class<?> type) {
    RowClass found = of(typeOf(type));
    if (found.properties.isEmpty()) {
      throw Arguments.invalid(
          type.getName() + " is not a record, or a bean with public getters or public fields");
    }
    return found;
  }

  /** A class that is no record or bean has no properties. */
  static RowClass of(JavaType type) {
    Class<?> raw = type.getRawClass();
    if (RowClass.isRecord(raw)) {
      return new RowClass(raw, components(type));
    }
    boolean isOther =
        isOfJdk(raw)
            || type.isContainerType()
            || type.isEnumType()
            || Iterable.class.isAssignableFrom(raw);
    return new RowClass(raw, isOther ? List.of() : beanProperties(type));
  }

  private static boolean isOfJdk(Class<?> type) {
    ClassLoader loader = type.getClassLoader();
    return loader == null || loader == ClassLoader.getPlatformClassLoader();
  }

  private static List<Property> components(JavaType record) {
    List<Property> properties = new ArrayList<>();
    try {
      Method list = Class.class.getMethod("getRecordComponents");
      for (Object component : (Object[]) list.invoke(record.getRawClass())) {
        Method getter = (Method) component.getClass().getMethod("getAccessor").invoke(component);
        Field field = record.getRawClass().getDeclaredField(getter.getName());
        properties.add(property(record, getter.getName(), getter, field, null));
      }
    } catch (ReflectiveOperationException e) {
      throw Arguments.invalid("Cannot read the record " + record.getRawClass().getName(), e);
    }
    return properties;
  }

  /** Those with a field come first, in the order of the fields, and the others by name. */
  private static List<Property> beanProperties(JavaType bean) {
    Map<String, Method> getters = new TreeMap<>();
    for (Method method : bean.getRawClass().getMethods()) {
      String name = method.getName().replaceFirst("^(get|is)(?=\\P{Ll}|.\\p{Lu})", "");
      if (!name.equals(method.getName())
          && method.getParameterCount() == 0
          && method.getReturnType() != void.class
          && !method.isBridge()
          && !Modifier.isStatic(method.getModifiers())
          && !isOfJdk(method.getDeclaringClass())) {
        getters.put(name, method);
      }
    }
    List<Property> properties = new ArrayList<>();
    for (Field field : fields(bean.getRawClass()).values()) {
      String name = field.getName();
      // The getter of eTag is geteTag by the standard, and getETag as some tools write it.
      String capital =
          getters.containsKey(name)
              ? name
              : Character.toUpperCase(name.charAt(0)) + name.substring(1);
      Method getter = getters.remove(capital);
      if (!Modifier.isTransient(field.getModifiers())
          && (getter != null || Modifier.isPublic(field.getModifiers()))) {
        properties.add(property(bean, name, getter, field, setter(bean, capital, getter, field)));
      }
    }
    getters.forEach(
        (capital, getter) -> {
          boolean isAcronym = capital.length() > 1 && Character.isUpperCase(capital.charAt(1));
          String name =
              isAcronym ? capital : Character.toLowerCase(capital.charAt(0)) + capital.substring(1);
          properties.add(property(bean, name, getter, null, setter(bean, capital, getter, null)));
        });
    return properties;
  }

  private static Map<String, Field> fields(@Nullable Class<?> type) {
    if (type == null || isOfJdk(type)) {
      return new LinkedHashMap<>();
    }
    Map<String, Field> fields = fields(type.getSuperclass());
    Arrays.stream(type.getDeclaredFields())
        .filter(field -> !field.isSynthetic() && !Modifier.isStatic(field.getModifiers()))
        .forEach(field -> fields.put(field.getName(), field));
    return fields;
  }

  private static Property.@Nullable Setter setter(
      JavaType bean, String capital, @Nullable Method getter, @Nullable Field field) {
    Class<?> type = getter == null ? field.getType() : getter.getReturnType();
    try {
      Method setter = opened(bean.getRawClass().getMethod("set" + capital, type));
      return (owner, value) -> setter.invoke(owner, value);
    } catch (NoSuchMethodException none) {
      if (field == null) {
        return null;
      }
      return (owner, value) ->
          opened(field).set(owner, field.getType() == type ? value : Containers.unwrap(value));
    }
  }

  private static Property property(
      JavaType owner,
      String name,
      @Nullable Method getter,
      @Nullable Field field,
      Property.@Nullable Setter setter) {
    Member member = getter == null ? opened(field) : opened(getter);
    Type declared = getter == null ? field.getGenericType() : getter.getGenericReturnType();
    JavaType declarer = owner.findSuperType(member.getDeclaringClass());
    JavaType type = TYPES.resolveMemberType(declared, declarer.getBindings());
    Dimension dimension = getter == null ? null : getter.getAnnotation(Dimension.class);
    if (dimension == null && field != null) {
      dimension = field.getAnnotation(Dimension.class);
    }
    ArrowType stored = null;
    if (dimension != null) {
      if (dimension.value() < 1 || !(type.isArrayType() || type.isCollectionLikeType())) {
        throw Arguments.invalid(
            "@Dimension on '" + name + "' needs an array or a list, and a size of at least 1");
      }
      stored = new ArrowType.FixedSizeList(dimension.value());
    }
    Object[] noArguments = {};
    Property.Getter read = getter == null ? field::get : row -> getter.invoke(row, noArguments);
    return new Property(name, type, stored, read, setter);
  }

  static <T extends AccessibleObject & Member> T opened(T member) {
    if (!member.trySetAccessible()) {
      Class<?> type = member.getDeclaringClass();
      throw Arguments.invalid(
          (type.getName() + " is closed to reflection. Add 'opens " + type.getPackageName())
              + "' to its module");
    }
    return member;
  }
}
