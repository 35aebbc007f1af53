from service.conftest import served  # noqa: F401
