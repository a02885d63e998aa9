"""Spark's catalog on pylance's REST server, with tables on Azurite and signatures that expire."""

import json
import os
import threading
import time
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote

import lance
import pyarrow as pa
import pytest
from harness import azurite
from harness.checks import in_order
from harness.spark.distribution import QUICK_JVM, TESTS
from harness.spark.events import Events, event_log
from harness.spark.formats import OURS
from lance.namespace import RestAdapter, RestNamespace
from lance_namespace import CreateNamespaceRequest

ROWS = 100_000
LIFE_SECONDS = 6
TOKEN = "the-catalogs-bearer-token"


@contextmanager
def signing_proxy(port, signatures):
    """Passes requests on, and puts a short-lived signature in place of the account's key."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.send_error(401)
                return
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            with closing(HTTPConnection("127.0.0.1", port)) as server:
                server.request(self.command, self.path, body, {"Content-Type": "application/json"})
                response = server.getresponse()
                answer = json.load(response)
            if "location" in answer:
                expiry = int(time.time()) + LIFE_SECONDS
                token = azurite.sas_token(expiry)
                signatures.append(parse_qs(token)["sig"][0])
                lease = {"azure_storage_sas_token": token, "expires_at_millis": f"{expiry}000"}
                answer["storage_options"] = azurite.endpoint_options() | lease
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@pytest.mark.skipif(azurite.ENDPOINT_VARIABLE not in os.environ, reason="no Azurite")
def test_an_executor_outlives_the_signature_that_the_catalog_gave_it(spark, tmp_path):
    served = {f"storage.{key}": value for key, value in azurite.storage_options().items()}
    served |= {"root": f"az://{azurite.CONTAINER}/{uuid.uuid4()}"}
    served |= {"vend_input_storage_options": "true"}
    request, signatures = {"rows": ROWS, "pauseSeconds": LIFE_SECONDS + 1}, []
    (tmp_path / "request.json").write_text(json.dumps(request))
    with (
        RestAdapter("dir", served, host="127.0.0.1", port=0) as server,
        signing_proxy(server.port, signatures) as uri,
    ):
        client = RestNamespace(uri=f"http://127.0.0.1:{server.port}")
        client.create_namespace(CreateNamespaceRequest(id=["shop"]))
        changes = pa.table({"id": [-1, 0], "v": [7, 8]})
        lance.write_dataset(changes, namespace_client=client, table_id=["shop", "theirs"])
        settings = {
            "spark.master": "local-cluster[1,1,1024]",
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.task.maxFailures": 1,
            "spark.lancemerge.driverBytes": 0,
            "spark.sql.adaptive.advisoryPartitionSizeInBytes": "1m",
            "spark.sql.catalog.rest": OURS["spark.sql.catalog.lance"],
            "spark.sql.catalog.rest.uri": uri,
            "spark.sql.catalog.rest.auth_token": TOKEN,
        }
        script = TESTS / "harness/spark/catalog_job.py"
        log = spark.submit(script, tmp_path, OURS | event_log(tmp_path) | settings, timeout=300)
        ours, theirs = (
            in_order(lance.dataset(namespace_client=client, table_id=["shop", name]).to_table())
            for name in ("ours", "theirs")
        )

    assert ours == pa.table({"id": range(-1, ROWS), "v": [7, 8] + [0] * (ROWS - 1)})
    assert theirs == changes.slice(1)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["tables"] == ["ours", "theirs"]
    assert "TABLE_OR_VIEW_NOT_FOUND" in report["missing"]
    shown = log + Events(tmp_path).text
    assert not [s for s in (TOKEN, *signatures) if s in shown or quote(s, safe="") in shown]
