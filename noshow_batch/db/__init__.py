"""The SQLAlchemy models and every query. Only this package knows the dialect."""
