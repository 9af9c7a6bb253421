"""Building and testing the marts with dbt."""
