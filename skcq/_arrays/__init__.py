"""Operations on validated dense or sparse rows, and on label arrays."""
