"""Rule lists that approximate a clustering, and their translation to SQL."""
