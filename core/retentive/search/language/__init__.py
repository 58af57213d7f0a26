"""Reading what people type: their sentences, what each tells or asks, and which field it concerns."""
