"""Programs with one planted fault or none, by which `gavial why` is scored. See docs/corpus.md."""
