"""Seeing for a model that can't, and drawing."""

from lodger.extensions.pictures.extension import Pictures

__all__ = ["Pictures"]
