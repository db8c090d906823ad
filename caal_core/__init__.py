"""Active learning when labels are few and classes uneven."""
