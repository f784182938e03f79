"""One function for each kind of question. Their texts never hold a job's name, which anyone may have written."""
