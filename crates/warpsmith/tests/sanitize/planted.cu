// Bugs as people write them, each beside correct code of the same shape.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *aux)
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)

struct Pair { int a, b; };
struct Padded { char c; double d; };
struct Bits { unsigned low : 3, middle : 9, high : 20; };
__constant__ int first[4] = {1, 2, 3, 4}, second[4] = {5, 6, 7, 8};
__device__ int table[4], neighbour[4];
__device__ const int primes[4] = {2, 3, 5, 7};

__device__ void set_if(int *to, int value, bool is_set) { if (is_set) *to = value; }
__device__ int *dangling(int value) { int own = value; int *address = &own; return address; }
__device__ __noinline__ int sum_of(const int *values, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}
__device__ __noinline__ int descend(int depth, int at) {
  int own[4] = {depth, 1, 2, 3};
  return depth ? descend(depth - 1, at) + own[depth & 3] : sum_of(own, at);
}

// finds unset_sum: nothing has written
KERNEL(unset_sum) { int sum; for (int i = 0; i < in[3]; i++) sum += in[i]; out[G] = sum; }

// finds unset_float: nothing has written
KERNEL(unset_float) { float best; for (int i = 0; i < in[3]; i++) best = fmaxf(best, in[i]); out[G] = best; }

// finds unset_double: nothing has written
KERNEL(unset_double) { double x; if (in[G] & 1) x = 2; out[G] = x * in[G]; }

// finds unset_flags: nothing has written
KERNEL(unset_flags) { int flags; for (int i = 0; i < in[3]; i++) flags |= 1 << in[i]; out[G] = flags; }

// finds unset_wide_flags: nothing has written
KERNEL(unset_wide_flags) {
  long long flags;
  for (int i = 0; i < in[3]; i++) flags |= 1ll << in[i];
  ((long long *)out)[G] = flags;
}

// finds unset_bool: nothing has written
KERNEL(unset_bool) { bool found; for (int i = 0; i < 4; i++) if (in[i] == G) found = true; if (found) out[G] = 1; }

// finds unset_char: nothing has written
KERNEL(unset_char) { char c; if (G == 0) c = 1; ((char *)out)[G] = c; }

// finds unset_pointer: nothing has written
KERNEL(unset_pointer) { int *to; if (G < 100) to = out + G; *to = 1; }

// finds unset_field: nothing has written
KERNEL(unset_field) { Pair pair; pair.a = in[G]; ((Pair *)out)[G] = pair; }

// finds unset_by_callee: nothing has written
KERNEL(unset_by_callee) { int value; set_if(&value, 1, G != 70); out[G] = value; }

// finds unset_in_next_round: nothing has written
KERNEL(unset_in_next_round) {
  for (int i = 0; i < in[3]; i++) { int value; if (i == 0) value = in[G]; out[G] += value; }
}

// finds unset_array_in_next_round: nothing has written
KERNEL(unset_array_in_next_round) {
  for (int i = 0; i < in[3]; i++) { int a[8]; if (i == 0) a[T & 7] = 1; out[G] += a[in[T & 7]]; }
}

// finds unset_last_element: nothing has written
KERNEL(unset_last_element) { int a[4]; for (int i = 0; i < in[3]; i++) a[i] = i; out[G] = a[3]; }

// finds unset_accumulators: nothing has written
KERNEL(unset_accumulators) {
  float sums[4][4];
  for (int k = 0; k < in[3]; k++) for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += in[i];
  out[G] = sums[1][2];
}

// finds unset_through_shared: nothing has written
KERNEL(unset_through_shared) { __shared__ int s[64]; int value; s[T] = value; __syncthreads(); out[G] = s[63 - T]; }

// finds unset_atomic_operand: nothing has written
KERNEL(unset_atomic_operand) { int value; if (T) value = 1; atomicAdd(aux, value); }

// finds unset_printed: nothing has written
KERNEL(unset_printed) { int value; if (G == 0) printf("%d\n", value); }

// finds unset_shared_mask: nothing has written
KERNEL(unset_shared_mask) { __shared__ int s[64]; s[T] |= in[G]; out[G] = s[T]; }

// finds unset_heap: nothing has written
KERNEL(unset_heap) { if (G == 0) { int *p = (int *)malloc(8); p[0] = 1; out[0] = p[1]; } }

// clean set_where_used
KERNEL(set_where_used) {
  int value;
  bool is_odd = in[G] & 1;
  if (is_odd) value = in[G];
  __syncthreads();
  if (is_odd && value > 9) out[G] = value;
}

// clean padding_copied
KERNEL(padding_copied) { Padded p; p.c = in[G]; p.d = T; ((Padded *)out)[G] = p; }

// clean bit_fields
KERNEL(bit_fields) { Bits bits; bits.high = in[G]; bits.low = 1; out[G] = bits.high + bits.low; }

// clean bytes_make_a_word
KERNEL(bytes_make_a_word) {
  union { int word; char bytes[4]; } u;
  for (int i = 3; i >= 0; i--) u.bytes[i] = in[G] + i;
  out[G] = u.word;
}

// clean part_of_an_array
KERNEL(part_of_an_array) { int a[8]; for (int i = 0; i < in[3]; i++) a[i] = i; out[G] = sum_of(a, in[3]); }

// finds local_read_past: offset 32 of the local variable
KERNEL(local_read_past) { int a[8], b[8]; for (int i = 0; i < 8; i++) a[i] = b[i] = i; out[G] = a[T % 9] + b[T % 8]; }

// finds local_underrun: offset -4 of the local variable
KERNEL(local_underrun) { int a[8] = {}, b[8] = {}; b[(int)(T % 8) - 1] = 1; out[G] = a[T % 8] + b[T % 8]; }

// finds local_loop_too_long: offset 32 of the local variable
KERNEL(local_loop_too_long) { int a[8]; for (int i = 0; i <= 8; i++) a[i] = in[i]; out[G] = a[1]; }

// finds local_never_read: offset 5 of the local variable
KERNEL(local_never_read) { char a[5]; a[T % 6] = 1; }

// finds local_in_recursion: offset 16 of the local variable
KERNEL(local_in_recursion) { out[G] = descend(T % 3, 5); }

// finds dynamic_overrun: offset 12 of memory from `alloca`
KERNEL(dynamic_overrun) {
  int *p = (int *)__builtin_alloca(4 * in[3]), *q = (int *)__builtin_alloca(4 * in[3]);
  q[0] = 1;
  p[T % 4] = 2;
  out[G] = q[0];
}

// finds returned_frame_read: after the end of its scope
KERNEL(returned_frame_read) { out[G] = *dangling(in[G]); }

// finds returned_frame_written: after the end of its scope
KERNEL(returned_frame_written) { *dangling(in[G]) = 1; }

// finds left_scope: after the end of its scope
KERNEL(left_scope) { int *p; { int a[4] = {1, 2, 3, 4}; p = a + T % 4; } out[G] = *p; }

// clean recursion_in_bounds
KERNEL(recursion_in_bounds) { out[G] = descend(T % 3, 4); }

// clean dynamic_in_bounds
KERNEL(dynamic_in_bounds) { int *p = (int *)__builtin_alloca(4 * (T % 4 + 1)); p[T % 4] = 2; out[G] = p[in[T % 4]]; }

// finds constant_underrun: offset -4 of the constant `second`
KERNEL(constant_underrun) { out[G] = first[T % 4] + second[(int)(T % 4) - 1]; }

// finds constant_loop_too_long: offset 16 of the constant `first`
KERNEL(constant_loop_too_long) { for (int i = 0; i <= 4; i++) out[G] += first[i] * second[i & 3]; }

// finds known_constant_overrun: offset 16 of
KERNEL(known_constant_overrun) { for (int i = 0; i <= 4; i++) out[G] += primes[i]; }

// finds device_overrun: offset 16 of `table`
KERNEL(device_overrun) { out[G] = table[T % 5] + neighbour[T % 4]; }

// finds heap_one_byte_over: offset 5 of a block of the heap, which has 5 bytes
KERNEL(heap_one_byte_over) { if (G == 0) { char *p = (char *)malloc(5); p[5] = 1; } }

// finds heap_underrun: offset -4 of a block of the heap
KERNEL(heap_underrun) { int *p = (int *)malloc(16); p[0] = 1; out[G] = p[-1]; }

// finds heap_atomic_overrun: offset 16 of a block of the heap
KERNEL(heap_atomic_overrun) { if (G == 0) { int *p = (int *)malloc(16); atomicExch(p + 4, 1); } }

// finds heap_reused: a freed block
KERNEL(heap_reused) {
  if (G == 0) { int *p = (int *)malloc(16); free(p); int *q = (int *)malloc(16); *q = 1; *p = 2; out[0] = *q; }
}

// finds heap_freed_twice: free already
KERNEL(heap_freed_twice) { if (G == 0) { void *p = malloc(16); free(p); void *q = malloc(16); free(p); } }

// finds heap_freed_too_early: frees
KERNEL(heap_freed_too_early) {
  __shared__ int *p;
  if (!T) { p = (int *)malloc(4); *p = 1; }
  __syncthreads();
  if (T == 0) out[G] = *p;
  if (T == 63) free(p);
}

// clean heap_shared_by_a_block
KERNEL(heap_shared_by_a_block) {
  __shared__ int *p;
  if (!T) p = (int *)malloc(256);
  __syncthreads();
  p[T] = G;
  __syncthreads();
  out[G] = p[63 - T];
  __syncthreads();
  if (!T) free(p);
}

// clean heap_churn
KERNEL(heap_churn) {
  if (G == 0) for (int i = 0; i < 40; i++) { char *p = (char *)malloc(1 << 20); p[i] = 1; out[0] += p[i]; free(p); }
}

// finds remainder_by_zero: division by zero
KERNEL(remainder_by_zero) { out[G] = in[G] % aux[0]; }

// finds index_by_zero: division by zero
KERNEL(index_by_zero) { out[(unsigned)G % (unsigned)aux[0] & 127] = 1; }

// finds wide_by_zero: division by zero
KERNEL(wide_by_zero) { out[G] = ((long long)in[G] << 32) / aux[0] >> 7; }

// finds short_by_zero: division by zero
KERNEL(short_by_zero) { out[G] = (unsigned short)in[G] / (unsigned short)aux[0]; }

// finds widest_by_zero: division by zero
KERNEL(widest_by_zero) { out[G] = ((__int128)in[G] << 70) / aux[0]; }

// finds loop_by_zero: division by zero
KERNEL(loop_by_zero) { int sum = 0, by = aux[0]; for (int i = 0; i < in[9]; i++) sum += in[i] / by; out[G] = sum; }

// finds known_zero: division by zero
KERNEL(known_zero) { int count = 0; out[G] = in[G] / count; }

// finds zero_by_zero: division by zero
KERNEL(zero_by_zero) { int sum = 0; out[G] = sum / aux[0]; }

// finds branch_by_zero: division by zero
KERNEL(branch_by_zero) { if (in[G] / aux[0] > 1) out[G] = 1; }

// clean guarded_division
KERNEL(guarded_division) {
  int by = in[G] & 3;
  for (int i = 0; i < in[9]; i++) if (by) out[G] += in[i] / by + in[i] % by;
}

// clean float_by_zero
KERNEL(float_by_zero) { ((float *)out)[G] = 1.0f / aux[0]; }

// finds read_then_sub: race
KERNEL(read_then_sub) { int slot = aux[0]; atomicSub(aux, 1); out[G] = slot; }

// finds read_then_inc: race
KERNEL(read_then_inc) { int slot = aux[0]; atomicInc((unsigned *)aux, 999); out[slot] = 1; }

// finds read_then_float_add: race
KERNEL(read_then_float_add) { float before = *(float *)aux; atomicAdd((float *)aux, 1.0f); out[G] = before; }

// finds read_then_shared_add: race
KERNEL(read_then_shared_add) {
  __shared__ int n;
  if (!T) n = 0;
  __syncthreads();
  int slot = n;
  atomicAdd(&n, 1);
  out[G] = slot;
}

// finds test_then_add: race
KERNEL(test_then_add) { if (aux[0] < 200) atomicAdd(aux, 1); }

// finds read_then_exchange: race
KERNEL(read_then_exchange) { atomicExch(aux, aux[0] + 1); }

// finds read_then_max: race
KERNEL(read_then_max) { int best = aux[0]; atomicMax(aux, in[G]); out[G] = best; }

// clean test_then_or
KERNEL(test_then_or) { int bit = 1 << in[G] % 32; if (!(aux[0] & bit)) atomicOr(aux, bit); }

// clean test_then_min
KERNEL(test_then_min) { if (-in[G] < aux[0]) atomicMin(aux, -in[G]); }

// clean swap_loop
KERNEL(swap_loop) {
  int old = aux[0], seen;
  do { seen = old; old = atomicCAS(aux, seen, seen + 1); } while (old != seen);
  out[old] = 1;
}

// clean byte_idiom
KERNEL(byte_idiom) {
  char *byte = (char *)out + G;
  size_t offset = (size_t)byte & 3;
  unsigned *word = (unsigned *)(byte - offset);
  if (G & 1) { *byte = 5; return; }
  unsigned old = *word, seen;
  do { seen = old; old = atomicCAS(word, seen, seen + (1 << 8 * offset)); } while (old != seen);
}

// finds unset_member: nothing has written
KERNEL(unset_member) { struct alignas(8) { int a, b; } pair; pair.a = in[G]; out[G] = pair.b; }

// clean unset_cancels_itself
KERNEL(unset_cancels_itself) {
  int own;
  if (G < 100) own = in[G];
  int inclusive = own + in[1];
  out[G] = __shfl_sync(~0u, inclusive, T) - own;
}

// finds packed_by_zero: division by zero
KERNEL(packed_by_zero) { out[G] = (in[G] / aux[0] & 0xf0) << 16 | in[G]; }

// finds local_far_overrun: offset 120 of the local variable
KERNEL(local_far_overrun) { int a[8] = {}, b[64] = {}; a[in[30]] = 1; out[G] = a[T & 7] + b[T]; }

// finds unset_but_for_a_bit: nothing has written
KERNEL(unset_but_for_a_bit) { int flags; flags |= 4; out[G] = flags; }

// finds unset_hash: nothing has written
KERNEL(unset_hash) { unsigned hash; for (int i = 0; i < 4; i++) hash = hash << 5 | in[i]; out[G] = hash; }

// clean some_bit_fields_stored
KERNEL(some_bit_fields_stored) { Bits bits; bits.low = 7; bits.middle = in[G]; ((Bits *)out)[G] = bits; }

// clean bit_fields_cleared
KERNEL(bit_fields_cleared) { Bits bits; bits.low = 0; bits.middle = 0; out[G] = bits.low + bits.middle; }
