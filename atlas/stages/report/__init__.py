"""The stages that write the report, and the tables and figures for a paper."""
