"""The sampler, which runs beside every engine, and is all of the `sample` engine."""
