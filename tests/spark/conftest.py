import os

import pytest
from harness.spark.distribution import LATEST, Distribution


@pytest.fixture(scope="session", params=os.environ.get("SPARK_VERSIONS", LATEST).split())
def spark(request):
    return Distribution(request.param)
