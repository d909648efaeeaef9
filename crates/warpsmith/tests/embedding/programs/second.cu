// See first.cu.
__managed__ int shared_total = 100;
static __device__ int own = 3;

__device__ int twice(int x) { return 2 * x; }

static __global__ void add() { shared_total += own; }

void add_other() { add<<<1, 1>>>(); }
