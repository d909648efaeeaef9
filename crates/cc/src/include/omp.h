// The commonest functions of OpenMP, for a clang that has no header for them. The host's compiler links their library.
#pragma once

extern "C" {
void omp_set_num_threads(int);
int omp_get_num_threads(void);
int omp_get_max_threads(void);
int omp_get_thread_num(void);
int omp_get_num_procs(void);
int omp_in_parallel(void);
void omp_set_dynamic(int);
int omp_get_dynamic(void);
double omp_get_wtime(void);
double omp_get_wtick(void);
}
