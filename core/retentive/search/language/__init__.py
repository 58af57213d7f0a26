"""Reading what people type: their sentences, which of those are their own words, and what each is about."""
