"""Thresholds that select between equivalent algorithms.

Only those in the last section affect results. Read them as ``tuning.NAME`` at call
time, so that tests can force each path. A *step* is about one arithmetic operation.
"""

# Threads

# A task of this many steps takes about a millisecond, which amortizes its dispatch.
TASK_STEPS = 4_000_000
# BLAS computes dot products of up to this length on one thread.
MAX_UNTHREADED_DOT = 4096

# Nearest-center search

# Below this many steps, a direct search is faster than setting up a backend.
MAX_DIRECT_SEARCH_STEPS = 2**15
# Compiling a backend takes about this many steps. With 0, it is never deferred.
COMPILATION_STEPS = 2e9
# Up to this many centers, a float32 brute-force search is faster than an index.
MAX_BRUTE_FORCE_CENTERS = 512
# With more features, transposing rows into SIMD vectors is slower than an index.
MAX_BRUTE_FORCE_FEATURES = 64
# With more centers, most have small weights, and their drift defeats the pruning bound.
MAX_DRIFTING_CENTERS = 32
# In more dimensions, bounding boxes prune too little.
MAX_BOX_FEATURES = 16
# Quantized projections of up to this many coordinates in total fit the CPU cache.
MAX_CACHED_CODES = 2**15
# From this many features on, rows are projected in parallel ahead of the search.
MIN_FEATURES_FOR_PARALLEL_PROJECTION = 200
# The cost of finding principal axes per pair of features, in row-to-center distances.
AXES_COST = 20
# Fewer centers neither determine their axes nor amortize projecting each row.
MIN_CENTERS_FOR_AXES = 512
# More centers than this do not improve the principal axes.
MAX_CENTERS_FOR_AXES = 2**14
# A term that occurs in fewer sparse centers is never treated as common.
MIN_CENTERS_OF_COMMON_TERM = 256
# Extracting sparse sums from their index costs as much as recording this many rows.
SUM_EXTRACTION_COST = 2500
# Up to this many sparse centers, a dense table is faster than posting lists.
MAX_CENTERS_FOR_TABLE = 64
# Each lookup in such a table amortizes filling this many of its entries.
TABLE_ENTRIES_PER_VALUE = 16
# With fewer centers, Lloyd iterations gain nothing from skipping the unmoved ones.
MIN_CENTERS_FOR_INCREMENTAL_LLOYD = 200
# Nor do they gain if a larger fraction of the centers has moved.
MAX_MOVED_FRACTION = 0.6

# Pairwise distances

# Up to this many features, differences are faster than a matrix product.
MAX_NARROW_FEATURES = 12
# They are also faster if the targets hold up to this many values.
MAX_VALUES_BY_DIFFERENCES = 4096
# With fewer points, a brute-force search is faster than building a tree of boxes.
MIN_POINTS_FOR_BOXES = 768
# The approximate number of steps in one search of such a tree.
BOX_SEARCH_STEPS = 20_000
# Centroids of a sparse array of up to this size are computed faster in dense form.
MAX_DENSIFIED_VALUES = 2**16
# A square distance block of this side fits the cache of one core.
DISTANCE_BLOCK_SIZE = 512
# From this many steps on, an exact neighbor search is faster with float32 screening.
MIN_STEPS_FOR_SCREENING = 3e8
# With fewer features, selecting the neighbors costs more than their distances.
MIN_FEATURES_FOR_SCREENING = 48

# Linkage

# The number of distance rows per matrix product.
LINKAGE_BATCH = 256
# With more values per row, computing a distance is slower than a cache lookup.
MIN_EXPENSIVE_FEATURES = 64
# Reading a distance from another cached row costs this many cheap distances.
COPY_COST = 8
# A box search among this many clusters costs as much as one distance between seeds.
CLUSTERS_PER_PAIR = 40
# A round of reciprocal-neighbor merges costs this many distances per cluster.
ROUND_COST = 6

# The neighbor graph. These affect results, since they select approximations.

# Up to this many rows, an exact search is about as fast as an inverted file.
MAX_ROWS_FOR_EXACT_NEIGHBORS = 5000
# From this many features on, int8 codes are faster than float32 for screening.
MIN_QUANTIZED_FEATURES = 32
# Posting lists are truncated to this length; more common terms discriminate little.
MAX_ROWS_PER_TERM = 1000
# In a larger graph, small communities are aggregated once for all resolutions.
MAX_NODES_WITHOUT_BLOCKS = 5000
# Aggregation repeats until at most this many edges remain.
MAX_EDGES_BETWEEN_BLOCKS = 2_000_000
# A model stores all distinct rows up to this many values, and otherwise a sample.
MAX_REFERENCE_VALUES = 20_000_000
# That limit is at least this many rows, however wide they are.
MIN_REFERENCE_LIMIT = 15_000
