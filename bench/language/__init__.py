"""Language and speech models as they are shipped: dynamic lengths, caches and quantized weights."""
