"""Whose certificates are trusted."""

import os
import ssl
from contextlib import suppress
from functools import cache

import httpx

_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")


@cache
def trusted_authorities() -> ssl.SSLContext:
    """httpx's authorities, the system's, and those that the runner itself is told to trust."""
    try:
        context = httpx.create_ssl_context()
    except OSError:  # SSL_CERT_FILE names no usable file
        context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    for path in filter(None, map(os.environ.get, _CA_VARIABLES)):
        with suppress(OSError):
            context.load_verify_locations(path)
    return context
