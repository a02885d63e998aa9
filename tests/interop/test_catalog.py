"""LanceCatalog against pylance's REST server, whose client must see the same tables."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import lance
import pyarrow as pa
import pytest
from harness import azurite, s3
from harness.checks import in_order
from harness.java import ADD, Java, JavaError, write_arrow
from harness.sources import needs_s3
from lance.namespace import RestAdapter, RestNamespace
from lance_namespace import CreateNamespaceRequest

BASE = pa.table({"id": [1, 2], "v": [10, 20]})
CHANGES = pa.table({"id": [2, 3], "v": [21, 30]})
MERGED = pa.table({"id": [1, 2, 3], "v": [10, 21, 30]})

needs_azure = pytest.mark.skipif(azurite.ENDPOINT_VARIABLE not in os.environ, reason="no Azurite")


class Catalog:
    def __init__(self, port):
        self.uri = f"http://127.0.0.1:{port}"
        self.client = RestNamespace(uri=self.uri)

    def open(self, java, name, schema=None, **properties):
        file = schema and write_arrow(java.scratch / "schema.arrow", schema.empty_table())
        table = java.table(f"catalog table {uuid.uuid4()}")
        table.request("openByName", catalog=self.uri, name=name, properties=properties, file=file)
        return table

    def write(self, name, rows):
        lance.write_dataset(rows, namespace_client=self.client, table_id=name)

    def rows(self, name):
        dataset = lance.dataset(namespace_client=self.client, table_id=name)
        dataset.validate()
        return in_order(dataset.to_table())


@contextmanager
def serving(root, **settings):
    with RestAdapter("dir", {"root": str(root), **settings}, host="127.0.0.1", port=0) as server:
        yield Catalog(server.port)


@pytest.fixture
def catalog(tmp_path):
    with serving(tmp_path) as served:
        served.client.create_namespace(CreateNamespaceRequest(id=["shop"]))
        yield served


@pytest.mark.parametrize("name", [["orders"], ["shop", "orders"], ["shop", "é-1"]])
def test_each_side_opens_what_the_other_created(java, catalog, name):
    catalog.open(java, name, BASE.schema).insert(BASE)
    catalog.open(java, name, pa.schema([("ignored", pa.int8())])).merge(CHANGES)
    assert catalog.rows(name) == MERGED

    theirs = [*name[:-1], "theirs"]
    catalog.write(theirs, BASE)
    catalog.open(java, theirs, delimiter=".").merge(CHANGES)
    assert catalog.rows(theirs) == MERGED


@pytest.mark.parametrize("name", [["none"], ["shop", "none"], ["none", "orders"]])
def test_a_missing_table_is_named(java, catalog, name):
    with pytest.raises(JavaError, match=r"TableNotFoundException.*none"):
        catalog.open(java, name)


def test_a_failed_creation_can_be_repeated(java, catalog):
    with pytest.raises(JavaError, match="InvalidInputException"):
        catalog.open(java, ["t"], pa.schema([("_rowid", pa.int64())]))
    with pytest.raises(JavaError, match="TableNotFoundException"):
        catalog.open(java, ["t"])

    catalog.open(java, ["t"], BASE.schema).insert(BASE)
    assert catalog.rows(["t"]) == BASE


def test_racing_creators_get_one_table(java, catalog):
    with Java() as other, ThreadPoolExecutor() as pool:
        for name in (["a"], ["b"], ["shop", "c"], ["shop", "d"]):
            racers = [pool.submit(catalog.open, jvm, name, BASE.schema) for jvm in (java, other)]
            for table in [racer.result() for racer in racers]:
                table.merge(BASE, ADD)
            assert catalog.rows(name)["v"].to_pylist() == [20, 40]


def test_managed_versions_are_refused(java, tmp_path):
    with serving(tmp_path, table_version_tracking_enabled="true") as catalog:
        catalog.write(["old"], BASE)
        for name, schema in ((["old"], None), (["old"], BASE.schema), (["new"], BASE.schema)):
            with pytest.raises(JavaError, match=r"UnsupportedTableException.*managed_versioning"):
                catalog.open(java, name, schema)

        assert catalog.rows(["old"]) == BASE
        assert not list(tmp_path.glob("new.lance/_versions/*"))


@pytest.mark.parametrize(
    ("root", "store"),
    [
        pytest.param(f"s3://{s3.BUCKET}", s3, marks=needs_s3, id="s3"),
        pytest.param(f"az://{azurite.CONTAINER}", azurite, marks=needs_azure, id="azure"),
    ],
)
def test_a_store_is_reached_with_what_the_catalog_hands_out(java, root, store):
    settings = {f"storage.{key}": value for key, value in store.storage_options().items()}
    settings["vend_input_storage_options"] = "true"
    settings["vend_input_storage_options_refresh_interval_millis"] = "5000"
    with serving(f"{root}/{uuid.uuid4()}", **settings) as catalog:
        table = catalog.open(java, ["t"], BASE.schema)
        table.insert(BASE)
        table.merge(CHANGES)
        table.request("close")

        assert catalog.rows(["t"]) == MERGED
