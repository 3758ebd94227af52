"""Android apps: their instrumented tests."""
