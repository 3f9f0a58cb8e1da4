import socket
import subprocess
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


class Server:
    """A redis-server of our own on loopback, which writes every change to disk."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.start()

    def client(self, **options):
        options = {"port": self.port, "retry": Retry(NoBackoff(), 0)} | options
        return redis.Redis("127.0.0.1", socket_timeout=10, **options)

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        self.process = subprocess.Popen(
            ["redis-server", *options.split(), "--save", "", "--dir", self.folder],
            stdout=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while True:
            try:
                with self.client() as client:
                    return client.ping()
            except redis.ConnectionError:
                if time.monotonic() > deadline or self.process.poll() is not None:
                    self.kill()
                    raise
                time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait(20)
