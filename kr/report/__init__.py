"""A run as a page: its figures, its tables and the templates that the report and the site share."""
