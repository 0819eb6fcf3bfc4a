"""The store: immutable commits and files, and the disposable index and cache beside them."""
