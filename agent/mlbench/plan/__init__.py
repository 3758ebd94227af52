"""From a manifest to its cases: matrix, needs, selection and shards."""
