"""Pure decisions: a scenario in, a plan out."""
