// Registers linked device code. First each module that the host's linker has taken hands over the function that names
// its kernels and variables. They share one fatbin, so the constructor here calls them all.

void **__cudaRegisterFatBinary(const void *);
void __cudaRegisterFatBinaryEnd(void **);
void __cudaUnregisterFatBinary(void **);
int atexit(void (*)(void));

static const char fatbin[] __attribute__((section(".nv_fatbin"), aligned(8))) = FATBIN;
static const struct {
  int magic, version;
  const void *fatbin, *unused;
} wrapper __attribute__((section(".nvFatBinSegment"), aligned(8))) = {0x466243b1, 1, fatbin, 0};
static void **handle;

#define DEFINE(name)                                                                                      \
  static void (*name##_globals)(void **);                                                                 \
  __attribute__((visibility("hidden"))) void name(void (*globals)(void **), void *own, void *id, void *callback) { \
    name##_globals = globals;                                                                             \
  }
EACH_MODULE(DEFINE)

static void unregister_all(void) { __cudaUnregisterFatBinary(handle); }

// The modules' constructors have the priority 101.
__attribute__((constructor(102))) static void register_all(void) {
  handle = __cudaRegisterFatBinary(&wrapper);
#define CALL(name) if (name##_globals) name##_globals(handle);
  EACH_MODULE(CALL)
  __cudaRegisterFatBinaryEnd(handle);
  atexit(unregister_all);
}
