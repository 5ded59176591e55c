"""Generated tasks. Each generator returns X and the class of each row, or -1."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize, scale

from tests.training.sampling import (
    draw_classes,
    draw_count,
    draw_log_uniform,
    draw_noise,
    draw_rotation,
    draw_row_count,
)


def _draw_centers(rng, n_classes, n_features, separation):
    """Draw centers whose distance to the nearest other is about `separation`."""
    rank = rng.choice([n_features, draw_count(rng, 1, n_features)], p=[0.75, 0.25])
    pool = rng.random((n_classes * rng.choice([3, 20]), rank))
    chosen = [0]
    for _ in range(n_classes - 1):
        chosen.append(KDTree(pool[chosen]).query(pool)[0].argmax())
    centers = pool[chosen] - 0.5
    centers *= separation / np.quantile(KDTree(centers).query(centers, 2)[0][:, 1], 0.2)
    return centers @ draw_rotation(rng, n_features)[:rank]


def _draw_mixture(rng, y, n_features, separation):
    n_classes = y.max() + 1
    X = draw_noise(rng, (len(y), n_features))
    covariance = rng.choice(
        ["spherical", "scaled", "tied", "full"], p=[0.4, 0.2, 0.12, 0.28]
    )
    for rows in (
        [y >= 0] if covariance == "tied" else y == np.arange(n_classes)[:, None]
    ):
        if covariance == "scaled":
            X[rows] *= draw_log_uniform(rng, 0.2, 1.3)
        elif covariance != "spherical":
            deviations = draw_log_uniform(rng, 0.25, 1.8, n_features)
            X[rows] = X[rows] * deviations @ draw_rotation(rng, n_features)
    return X + _draw_centers(rng, n_classes, n_features, separation)[y]


def _distort_columns(rng, X):
    """Apply some of what real tables have: units, rounding and missing values."""
    if rng.random() < 0.2:
        X = np.round(X / X.std(axis=0) * draw_log_uniform(rng, 4, 30, X.shape[1]))
    if rng.random() < 0.5:
        X = (X + rng.normal(0, 30, X.shape[1])) * rng.lognormal(0, 2.5, X.shape[1])
    if rng.random() < 0.15 and X.shape[1] > 3:
        X = np.where(rng.random(X.shape) < rng.uniform(0.02, 0.3), np.nan, X)
    return X


def make_mixture(rng):
    y = draw_classes(rng, draw_count(rng, 2, 16))
    n_features = rng.choice([2, draw_count(rng, 1, 100)], p=[0.25, 0.75])
    X = _draw_mixture(rng, y, n_features, draw_log_uniform(rng, 3, 20))
    if rng.random() < 0.15:
        n_noise = int(len(y) * rng.uniform(0.01, 0.15))
        noise = rng.uniform(X.min(axis=0), X.max(axis=0), (n_noise, n_features))
        return np.vstack([X, noise]), np.append(y, np.full(n_noise, -1))
    return (_distort_columns(rng, X) if rng.random() < 0.4 else X), y


def make_many_blobs(rng):
    y = draw_classes(rng, draw_count(rng, 8, 110), min_size=9)
    n_features = rng.choice([2, 2, 2, 3, 8])
    return _draw_mixture(rng, y, n_features, draw_log_uniform(rng, 3, 9)), y


def make_large_mixture(rng):
    """Draw far more rows than the sample on which the features are computed."""
    y = draw_classes(rng, draw_count(rng, 2, 200), draw_count(rng, 10_000, 60_000))
    return _draw_mixture(
        rng, y, draw_count(rng, 2, 30), draw_log_uniform(rng, 3.5, 12)
    ), y


def make_parallel_ellipsoids(rng):
    y = draw_classes(rng, draw_count(rng, 2, 5), min_size=30)
    n_features = draw_count(rng, 2, 8)
    X = rng.normal(size=(len(y), n_features)) * draw_log_uniform(rng, 2, 20, n_features)
    X[:, 0] = rng.normal(y * rng.uniform(4.5, 12))
    return X @ draw_rotation(rng, n_features), y


def make_noise_columns(rng):
    y = draw_classes(rng, draw_count(rng, 2, 7), min_size=20)
    signal = _draw_mixture(rng, y, draw_count(rng, 1, 5), draw_log_uniform(rng, 5, 25))
    noise = draw_noise(rng, (len(y), draw_count(rng, 1, 40)))
    return _distort_columns(rng, np.hstack([signal, noise * signal.std()])), y


def make_rare_groups(rng):
    """Add small, distant groups to one or a few large ones."""
    y = draw_classes(rng, draw_count(rng, 1, 3), draw_row_count(rng, 200))
    sizes = len(y) * draw_log_uniform(rng, 0.005, 0.12, draw_count(rng, 1, 3))
    y = np.append(y, y.max() + 1 + np.arange(len(sizes)).repeat(sizes.astype(int) + 6))
    return _draw_mixture(
        rng, y, draw_count(rng, 2, 50), draw_log_uniform(rng, 10, 60)
    ), y


def make_minor_groups(rng):
    """Draw large groups and, far from them, small ones that are near each other."""
    major = draw_classes(rng, draw_count(rng, 2, 3), draw_count(rng, 400, 2000))
    n_minor = draw_count(rng, 2, 6)
    minor = draw_classes(rng, n_minor, n_minor * draw_count(rng, 15, 70), min_size=12)
    n_features = draw_count(rng, 2, 10)
    parts = [
        _draw_mixture(rng, y, n_features, rng.uniform(8, 18)) for y in (major, minor)
    ]
    parts[1] += rng.uniform(30, 100) * draw_rotation(rng, n_features)[0]
    return np.vstack(parts), np.append(major, major.max() + 1 + minor)


def make_tight_groups(rng):
    """Draw many groups of near-duplicates, in some tasks among isolated rows."""
    largest = draw_count(rng, 2, 14)
    n_groups = max(draw_row_count(rng) // largest, 4)
    sizes = rng.integers(max(largest // 2, 2), largest + 1, n_groups)
    n_isolated = int(rng.choice([0, 0, 0.3, 1]) * min(sizes.sum(), 800))
    y = np.arange(n_groups + n_isolated).repeat(
        np.append(sizes, [1] * n_isolated).astype(int)
    )
    centers = rng.normal(size=(y.max() + 1, draw_count(rng, 8, 150)))
    X = rng.normal(centers[y], draw_log_uniform(rng, 0.04, 0.4))
    return (normalize(X) if rng.random() < 0.5 else X), y


def make_nested_mixture(rng):
    """Draw subgroups within groups. The level that is separated more is the target."""
    n_groups = draw_count(rng, 2, 6)
    subgroups = draw_classes(rng, n_groups * rng.integers(2, 5), min_size=12)
    groups = subgroups % n_groups
    n_features = draw_count(rng, 2, 40)
    separation = draw_log_uniform(rng, 2, 12)
    X = _draw_mixture(rng, subgroups, n_features, separation)
    distance = X.std(axis=0).max() * rng.uniform(4, 10) + separation
    X += _draw_centers(rng, n_groups, n_features, distance)[groups]
    return X, (subgroups if separation > 4.5 else groups)


def make_nonlinear_table(rng):
    """Observe a latent mixture through skewed, correlated measurements."""
    y = draw_classes(rng, draw_count(rng, 2, 10), min_size=10)
    latent = _draw_mixture(rng, y, draw_count(rng, 2, 8), draw_log_uniform(rng, 2.5, 7))
    X = scale(latent @ rng.normal(size=(latent.shape[1], draw_count(rng, 4, 200))))
    if X.shape[1] > 60:  # Like spectra.
        X = scale(gaussian_filter1d(X, 4, axis=1))
    X += rng.normal(0, draw_log_uniform(rng, 0.05, 0.6), X.shape)
    skews = rng.uniform(0.01, 1, X.shape[1]) * rng.choice([0.02, 0.5, 1])
    return _distort_columns(rng, np.expm1(skews * X) / skews), y


def _draw_levels(rng, y, strength):
    """Draw a categorical or ordinal column that depends on y by `strength`."""
    n_levels = draw_count(rng, 2, 7)
    logits = rng.normal(0, 0.5, n_levels) + rng.normal(
        0, strength, (y.max() + 1, n_levels)
    )
    cumulative = softmax(logits, axis=1).cumsum(axis=1)[y]
    codes = (cumulative[:, :-1] < rng.random((len(y), 1))).sum(axis=1)
    return codes if rng.random() < 0.3 else np.array(list("pqrstuv"))[codes]


def _build_frame(columns):
    return pd.DataFrame({f"c{index}": column for index, column in enumerate(columns)})


def make_latent_classes(rng):
    y = draw_classes(rng, draw_count(rng, 2, 10), min_size=15)
    n_columns = draw_count(rng, 3, 120)
    strength = (
        draw_log_uniform(rng, 4, 12) / n_columns**0.55 * (1 + 9 * (n_columns < 6))
    )
    columns = [_draw_levels(rng, y, strength) for _ in range(n_columns)]
    return _build_frame(
        [*columns, *draw_noise(rng, (len(y), rng.choice([0, 0, 1, 3]))).T]
    ), y


def make_mixed_table(rng):
    y = draw_classes(rng, draw_count(rng, 2, 7), min_size=20)
    X = _draw_mixture(rng, y, draw_count(rng, 2, 12), draw_log_uniform(rng, 3.5, 12))
    strengths = rng.choice([0, 1, 3, 10], draw_count(rng, 1, 7))
    levels = [_draw_levels(rng, y, strength) for strength in strengths]
    return _build_frame([*_distort_columns(rng, X).T, *levels]), y


def make_repeated_profiles(rng):
    """Draw a table in which each class repeats one row, beside noise columns."""
    y = draw_classes(rng, draw_count(rng, 2, 12), min_size=15)
    n_classes = y.max() + 1
    names = np.array([f"level {index}" for index in range(n_classes)])
    n_noise_columns = rng.choice([0, 1, 2, 4])
    n_columns = draw_count(rng, 2 if n_noise_columns else 1, 5)
    columns = [rng.permutation(names)[y] for _ in range(n_columns)]
    return _build_frame([*columns, *draw_noise(rng, (len(y), n_noise_columns)).T]), y


def make_flagged_groups(rng):
    """Draw separated groups, with categories that follow them only in most rows."""
    y = draw_classes(rng, draw_count(rng, 2, 6), min_size=40)
    X = _draw_mixture(rng, y, draw_count(rng, 2, 8), draw_log_uniform(rng, 6, 40))
    columns = list(_distort_columns(rng, X).T)
    for _ in range(rng.integers(1, 4)):
        codes = np.where(
            rng.random(len(y)) < rng.uniform(0.3, 0.95), y, rng.permutation(y)
        )
        columns.append(np.array(list("pqrst"))[codes % rng.integers(2, 6)])
    return _build_frame(columns), y


def make_separated_mixture(rng):
    """Draw round groups that anyone would separate, in any number of dimensions."""
    y = draw_classes(rng, draw_count(rng, 2, 25), min_size=rng.choice([4, 10, 30]))
    n_features = draw_count(rng, 1, 250)
    separation = draw_log_uniform(rng, 8, 30) + np.sqrt(n_features)
    deviations = draw_log_uniform(rng, rng.choice([0.1, 1]), 1, (y.max() + 1, 1))
    X = rng.normal(
        _draw_centers(rng, y.max() + 1, n_features, separation)[y], deviations[y]
    )
    if rng.random() < 0.2:
        X = np.round(X * rng.uniform(1, 5))
    return (_distort_columns(rng, X) if rng.random() < 0.4 else X), y


def _spell_texts(term_lists):
    spellings = str.maketrans("0123456789", "bacodekumi")
    return [
        " ".join(f"z{term:06}".translate(spellings) for term in terms)
        for terms in term_lists
    ]


def make_tagged_table(rng):
    """Draw classes that only tags separate, beside amounts that group some classes."""
    y = draw_classes(rng, draw_count(rng, 2, 9), min_size=20)
    n_tags = draw_count(rng, 3, 14)
    tags = y[:, None] * n_tags + rng.integers(
        n_tags, size=(len(y), draw_count(rng, 3, 7))
    )
    tags = np.where(
        rng.random(tags.shape) < rng.choice([0, 0.1]), rng.permutation(tags), tags
    )
    columns = [[text.split() for text in _spell_texts(tags)]]
    for _ in range(rng.integers(4)):
        groups = rng.integers(rng.integers(1, 4), size=y.max() + 1)[y]
        columns.append(rng.normal(groups * draw_log_uniform(rng, 3, 25)))
    return _build_frame(columns), y


def make_rays(rng):
    """Draw wide, signed rows whose classes lie on a few rays, at different norms."""
    y = draw_classes(
        rng, draw_count(rng, 3, 8), draw_count(rng, 120, 2000), min_size=20
    )
    rays = normalize(rng.normal(size=(rng.choice([1, 1, 2]), draw_count(rng, 40, 256))))
    steps = rng.uniform(1, 1.5, y.max() + 1) * draw_log_uniform(rng, 10, 60)
    norms = steps.cumsum() - rng.choice([0, steps[0], steps[0]])
    return norms[y, None] * rays[y % len(rays)] + rng.normal(
        size=(len(y), rays.shape[1])
    ), y


def make_text_table(rng):
    """Draw texts about topics, alone or beside unrelated columns."""
    y = draw_classes(
        rng, draw_count(rng, 2, 14), draw_count(rng, 100, 1200), min_size=15
    )
    counts = _draw_term_counts(rng, y, rng.uniform(0.4, 0.9))
    texts = _spell_texts(
        map(rng.permutation, np.split(counts.indices, counts.indptr[1:-1]))
    )
    others = [
        _draw_levels(rng, y, 0) if rng.random() < 0.5 else rng.normal(size=len(y))
        for _ in range(rng.integers(4))
    ]
    return _build_frame([texts, *others]), y


def make_commented_table(rng):
    """Draw groups in a few numeric columns, beside a text without topics."""
    y = draw_classes(
        rng, draw_count(rng, 2, 7), draw_count(rng, 100, 1200), min_size=20
    )
    X = _draw_mixture(rng, y, draw_count(rng, 2, 8), draw_log_uniform(rng, 5, 20))
    terms = rng.zipf(1.2, (len(y), draw_count(rng, 4, 20))) % draw_count(rng, 100, 3000)
    return _build_frame([_spell_texts(terms), *_distort_columns(rng, X).T]), y


def make_panel(rng):
    """Observe units in several periods. A few compact segments are the target."""
    n_periods = draw_count(rng, 4, 25)
    n_units = max(draw_row_count(rng, 300) // n_periods, 30)
    periods = np.tile(np.arange(n_periods), n_units)
    X = draw_noise(rng, (n_units, draw_count(rng, 1, 3))).repeat(n_periods, axis=0)
    X += rng.normal(0, 0.02, X.shape[1]) * periods[:, None] + rng.normal(
        0, 0.02, X.shape
    )
    X = np.column_stack([periods, X])
    return X, KMeans(rng.integers(3, 5), random_state=0).fit_predict(scale(X))


def make_embeddings(rng):
    y = draw_classes(rng, draw_count(rng, 2, 60))
    n_features = draw_count(rng, 16, 256)
    X = _draw_mixture(rng, y, n_features, rng.uniform(2, 6) * n_features**0.25)
    X += rng.choice([0, 1, 3]) * rng.normal(size=n_features)
    return normalize(X * np.arange(1, n_features + 1) ** -rng.uniform(0, 0.3)), y


def _count_terms(rng, y, topical_fraction, mean_length):
    """Draw texts whose terms come from a common vocabulary or from that of a topic."""
    lengths = 2 + rng.poisson(mean_length, len(y))
    rows = np.arange(len(y)).repeat(lengths)
    exponent = rng.choice([0, 0.7, 1])

    def draw_terms(n_terms):
        frequencies = np.arange(3, n_terms + 3.0) ** -exponent
        return rng.choice(n_terms, len(rows), p=frequencies / frequencies.sum())

    n_common = draw_count(rng, 30, 5000)
    n_topical = draw_count(rng, 8, 80)
    topical = n_common + y[rows] * n_topical + draw_terms(n_topical)
    terms = np.where(
        rng.random(len(rows)) < topical_fraction, topical, draw_terms(n_common)
    )
    counts = sparse.csr_array((np.ones(len(rows)), (rows, terms)))
    return counts[:, (counts > 0).sum(axis=0) > 1]


def _draw_term_counts(rng, y, topical_fraction):
    counts = _count_terms(rng, y, topical_fraction, draw_log_uniform(rng, 3, 60))
    return counts if rng.random() < 0.2 else TfidfTransformer().fit_transform(counts)


def make_topics(rng):
    y = draw_classes(rng, draw_count(rng, 2, 30), min_size=8)
    return _draw_term_counts(rng, y, rng.uniform(0.2, 0.85)), y


def _draw_themes(rng, max_classes):
    """Return the classes of up to 2,000 rows, and the theme of each class."""
    n_classes = draw_count(rng, 6, max_classes)
    y = draw_classes(
        rng, n_classes, draw_count(rng, min(max(12 * n_classes, 300), 2000), 2000)
    )
    return y, np.unique(
        rng.integers(draw_count(rng, 2, n_classes // 3), size=n_classes),
        return_inverse=True,
    )[1]


def make_themed_topics(rng):
    """Draw many topics, whose texts also share terms with the others of their theme."""
    y, themes = _draw_themes(rng, 160)
    length = draw_log_uniform(rng, 1.5, 25)
    parts = [
        _count_terms(rng, y, rng.uniform(0.35, 0.8), length),
        _count_terms(rng, themes[y], rng.uniform(0.3, 0.9), length),
    ]
    return TfidfTransformer().fit_transform(sparse.hstack(parts, format="csr")), y


def make_themed_embeddings(rng):
    """Draw many classes that are grouped in themes, and have subtopics of their own."""
    y, themes = _draw_themes(rng, 160)
    n_features = draw_count(rng, 32, 128)
    subtopics = 3 * y + rng.choice(3, len(y), p=[0.6, 0.25, 0.15])
    X = rng.normal(size=(len(y), n_features)) * rng.lognormal(0, 0.2, (len(y), 1))
    for labels, low, high in (
        (themes[y], 0.2, 0.9),
        (y, 0.5, 1.0),
        (subtopics, 0.1, 0.45),
    ):
        X += rng.normal(0, rng.uniform(low, high), (labels.max() + 1, n_features))[
            labels
        ]
    return normalize(X * np.arange(1, n_features + 1) ** -rng.uniform(0, 0.4)), y


def make_taxonomy(rng):
    """Draw a table whose classes lie at very unequal distances, as species do."""
    y = draw_classes(rng, draw_count(rng, 3, 16), min_size=15)
    families = np.unique(
        rng.integers(rng.integers(2, 5), size=y.max() + 1), return_inverse=True
    )[1][y]
    if rng.random() < 0.25:
        parents = [
            y if rng.random() < 0.5 else families
            for _ in range(draw_count(rng, 15, 80))
        ]
        return _build_frame(
            [_draw_levels(rng, each, rng.uniform(1, 2.5)) for each in parents]
        ), y
    n_features = draw_count(rng, 3, 40)
    X = _draw_mixture(rng, y, n_features, draw_log_uniform(rng, 3.5, 7))
    X += rng.normal(
        0, rng.uniform(0.5, 2.5) * X.std(), (families.max() + 1, n_features)
    )[families]
    # Size is a factor that all measurements share, and that no class explains.
    X += rng.normal(0, rng.uniform(0, 1.5), (len(y), 1))
    return _distort_columns(rng, X), y


def make_continuum(rng):
    """Draw a curved manifold without gaps. A few compact segments are the target."""
    latent = draw_noise(rng, (draw_row_count(rng, 150), draw_count(rng, 1, 4)))
    X = latent @ rng.normal(0, 0.6, (latent.shape[1], draw_count(rng, 3, 20)))
    X = np.sin(X + rng.uniform(0, 6, X.shape[1])) + 0.3 * X
    X = scale(X) + rng.normal(0, rng.uniform(0.1, 0.3), X.shape)
    return X, KMeans(rng.integers(3, 6), random_state=0).fit_predict(X)


def _draw_unimodal_columns(rng, n_rows, n_features):
    """Draw independent columns, all from one distribution or each from its own."""
    samplers = [
        lambda shape: draw_noise(rng, shape),
        lambda shape: rng.normal(size=shape),
        lambda shape: rng.beta(*rng.choice([1, 1, 2, 5], 2), shape),
        lambda shape: rng.weibull(rng.uniform(0.8, 1.5), shape),
        lambda shape: np.exp(rng.uniform(0.3, 1.3) * rng.normal(size=shape)),
        lambda shape: rng.standard_t(rng.uniform(2.5, 6), shape),
    ]
    if rng.random() < 0.7:
        return rng.choice(samplers)((n_rows, n_features))
    return np.hstack([rng.choice(samplers)((n_rows, 1)) for _ in range(n_features)])


def make_null_cloud(rng):
    n_rows = draw_count(rng, 5, 40) if rng.random() < 0.1 else draw_row_count(rng)
    n_features = draw_count(rng, 1, 80)
    X = _draw_unimodal_columns(rng, n_rows, n_features)
    if rng.random() < 0.3:
        X = X @ rng.normal(size=(n_features, n_features))
    if n_features > 16 and rng.random() < 0.2:
        return normalize(scale(X)), np.zeros(n_rows, int)
    return (_distort_columns(rng, X) if rng.random() < 0.5 else X), np.zeros(
        n_rows, int
    )


def make_null_lattice(rng):
    """Draw coarsely rounded or evenly spaced values."""
    n_rows = draw_row_count(rng, 60)
    X = _draw_unimodal_columns(rng, n_rows, draw_count(rng, 1, 5))
    if rng.random() < 0.15:
        X = np.outer(np.arange(n_rows), rng.normal(size=X.shape[1]))
    else:
        X = np.round(scale(X) * draw_log_uniform(rng, 0.8, 300))
    return X, np.zeros(n_rows, int)


def make_null_table(rng):
    y = np.zeros(draw_row_count(rng, 100), int)
    levels = [_draw_levels(rng, y, 0) for _ in range(draw_count(rng, 1, 12))]
    n_numeric = rng.integers(len(levels) < 3, 4)
    amounts = _draw_unimodal_columns(rng, len(y), n_numeric).T if n_numeric else []
    return _build_frame([*amounts, *levels]), y


def make_null_survey(rng):
    """Draw a few independent answers with equally likely levels, and some amounts."""
    n_rows = draw_count(rng, 200, 5000)
    answers = [
        rng.integers(rng.integers(2, 8), size=n_rows) for _ in range(rng.integers(1, 6))
    ]
    answers = [
        codes if rng.random() < 0.6 else np.array([*"pqrstuv"])[codes]
        for codes in answers
    ]
    amounts = _draw_unimodal_columns(rng, n_rows, rng.choice([1, 1, 2])).T
    return _build_frame([*answers, *amounts]), np.zeros(n_rows, int)


def make_null_wide(rng):
    """Draw far more columns than rows."""
    n_rows = draw_count(rng, 15, 200)
    return _draw_unimodal_columns(rng, n_rows, draw_count(rng, 100, 2000)), np.zeros(
        n_rows, int
    )


def make_null_rare_terms(rng):
    """Draw short texts from so large a vocabulary that few of them share a term."""
    n_rows = draw_count(rng, 60, 1000)
    length = draw_count(rng, 3, 12)
    n_terms = int(n_rows * length * draw_log_uniform(rng, 0.3, 25))
    return _spell_texts(rng.integers(n_terms, size=(n_rows, length))), np.zeros(
        n_rows, int
    )


def make_null_phrases(rng):
    """Draw strings of independent words, whose frequent pairs look like phrases."""
    shape = draw_row_count(rng, 100), draw_count(rng, 3, 25)
    terms = rng.zipf(rng.uniform(1.05, 1.5), shape) % draw_count(rng, 40, 8000)
    return _spell_texts(terms[:2000]), np.zeros(len(terms[:2000]), int)


def make_null_texts(rng):
    y = np.zeros(draw_row_count(rng, 80), int)
    return _draw_term_counts(rng, y, 0), y
