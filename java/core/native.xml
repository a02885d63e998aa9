<?xml version="1.0" encoding="UTF-8"?>
<!-- The Rust half of the build. pom.xml runs these targets, and passes them its properties. -->
<project name="native" xmlns:unless="ant:unless">
  <property environment="env"/>
  <property name="root" location="../.."/>
  <property name="protoc" location="${root}/target/protoc"/>

  <condition property="without.cargo">
    <or>
      <istrue value="${cargo.skip}"/>
      <isset property="native.directory"/>
      <isset property="portable.directory"/>
    </or>
  </condition>
  <condition property="without.cargo.tests">
    <or>
      <isset property="without.cargo"/>
      <istrue value="${skipTests}"/>
      <istrue value="${maven.test.skip}"/>
    </or>
  </condition>

  <condition property="cargo.target" value="${env.CARGO_TARGET_DIR}" else="target">
    <isset property="env.CARGO_TARGET_DIR"/>
  </condition>
  <condition property="library.folder" value="${native.directory}" else="${cargo.target}/${cargo.output}">
    <isset property="native.directory"/>
  </condition>
  <condition property="library.name" value="lance_merge_jni.dll">
    <os family="windows"/>
  </condition>
  <condition property="library.name" value="liblance_merge_jni.dylib" else="liblance_merge_jni.so">
    <os family="mac"/>
  </condition>

  <macrodef name="cargo">
    <attribute name="command"/>
    <sequential>
      <exec executable="cargo" dir="${root}" failonerror="true" taskname="cargo">
        <arg line="@{command} ${cargo.flags}"/>
      </exec>
    </sequential>
  </macrodef>

  <!-- Cargo rebuilds the lance crates when these files look new, so they are written once, and
       with a fixed date. .cargo/config.toml points at them. -->
  <available property="protoc.present" file="${protoc}/protoc"/>
  <target name="protoc" unless="protoc.present">
    <unzip src="${project.build.directory}/protobuf/includes.jar" dest="${protoc}/include">
      <patternset includes="google/protobuf/**/*.proto"/>
    </unzip>
    <copy file="${project.build.directory}/protobuf/protoc" todir="${protoc}"/>
    <chmod file="${protoc}/protoc" perm="+x"/>
    <touch millis="946684800000">
      <fileset dir="${protoc}"/>
    </touch>
  </target>

  <target name="build" unless="without.cargo">
    <cargo command="build"/>
  </target>

  <!-- A file's date cannot tell a debug library from a release one, so the origin of the copy is
       recorded beside it. -->
  <property name="copies" location="${project.build.outputDirectory}/io/lancemerge/native"/>
  <property name="origin" location="${project.build.directory}/native-origin.txt"/>

  <target name="portable" if="portable.directory">
    <delete file="${origin}"/>
    <delete dir="${copies}"/>
    <copy todir="${copies}">
      <fileset dir="${portable.directory}" includes="*/*.so"/>
    </copy>
  </target>

  <target name="library" depends="build,portable" unless="portable.directory">
    <pathconvert property="library">
      <filelist dir="${root}">
        <file name="${library.folder}/${library.name}"/>
      </filelist>
    </pathconvert>
    <property name="copy" location="${copies}/${platform}/${library.name}"/>
    <available property="library.present" file="${library}"/>
    <fail unless="library.present" message="There is no native library at ${library}."/>
    <condition property="copy.current">
      <and>
        <resourcecontains resource="${origin}" substring="[${library}]"/>
        <uptodate srcfile="${library}" targetfile="${copy}"/>
      </and>
    </condition>
    <sequential unless:set="copy.current">
      <delete dir="${copies}"/>
      <copy file="${library}" tofile="${copy}"/>
      <echo file="${origin}" message="[${library}]"/>
    </sequential>
  </target>

  <!-- The tests compile the engine a second time, which is much quicker without optimizing it. All other
       suites run the optimized one. -->
  <target name="test" unless="without.cargo.tests">
    <cargo command="test --config profile.release.package.lance-merge.opt-level=0"/>
  </target>
</project>
