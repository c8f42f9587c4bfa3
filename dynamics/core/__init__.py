"""The schema, storage, tables and executors that every learner shares."""
