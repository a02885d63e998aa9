"""The JVMs of the job that imports this."""

import psutil


def driver() -> psutil.Process:
    return psutil.Process().parent()


def executors() -> list[psutil.Process]:
    return list(filter(_is_executor, driver().children()))


def _is_executor(process: psutil.Process) -> bool:
    try:
        return "org.apache.spark.executor.CoarseGrainedExecutorBackend" in process.cmdline()
    except psutil.NoSuchProcess:
        return False
