"""The stages of the night and the other commands. Each joins the database to the pure packages."""
