// Prints the least CPU seconds that the sgemm of ../scalar.c takes for one multiplication and one addition.
#include <stdio.h>
#include <time.h>

#include "../scalar.c"

enum { SIDE = 320, ROUNDS = 15 };
static float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];

int main(void) {
  for (int i = 0; i < SIDE * SIDE; i++) a[i] = b[i] = i % 7;
  clock_t least = CLOCKS_PER_SEC * 60;
  for (int round = 0; round < ROUNDS; round++) {
    clock_t start = clock();
    sgemm(a, b, c, SIDE, SIDE, SIDE);
    clock_t spent = clock() - start;
    if (spent < least) least = spent;
  }
  printf("%g\n", (double)least / CLOCKS_PER_SEC / SIDE / SIDE / SIDE);
}
