"""Searching and reading the web."""

from lodger.extensions.web.extension import Web

__all__ = ["Web"]
