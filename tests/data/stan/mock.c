// Stands in for stanli, or for a BridgeStan library. Every model is a standard normal `x`, and words in its program
// or data make it misbehave. With $MOCK_LOG set, it appends + there for each model made and - for each one freed.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const int bs_major_version = 2, bs_minor_version = MINOR;

int stanli_abi_version(void) { return INTERFACE; }
const char* stanli_build_id(void) { return "mock"; }
char* stanli_stan_to_mir_with_opts(const char* code) { return strdup(code); }
void stanli_string_free(char* text) { free(text); }

typedef struct { bool faults, aborts; int calls; } Model;

static void note(const char* mark) {
  FILE* log = getenv("MOCK_LOG") ? fopen(getenv("MOCK_LOG"), "a") : NULL;
  if (log) fputs(mark, log), fclose(log);
}

Model* bs_model_construct(const char* data, unsigned seed, char** error) {
  if (strstr(data, "crash on load")) abort();
  if (strstr(data, "unsupported")) return *error = strdup("stanli compile: unsupported type"), NULL;
  Model* model = calloc(1, sizeof(Model));
  model->faults = strstr(data, "fault later"), model->aborts = strstr(data, "abort later");
  return note("+"), model;
}

void bs_model_destruct(Model* model) { note("-"), free(model); }
void bs_free_error_msg(char* error) { free(error); }
const char* bs_model_info(void) { return "STAN_THREADS=true"; }
const char* bs_param_unc_names(void) { return "x"; }
const char* bs_param_names(void) { return "x"; }
int bs_param_unc_num(void) { return 1; }
int bs_param_num(void) { return 1; }
void* bs_rng_construct(void) { return malloc(1); }
void bs_rng_destruct(void* rng) { free(rng); }
int bs_param_constrain(Model* model, bool a, bool b, const double* x, double* value) { return *value = *x, 0; }
int bs_param_unconstrain(Model* model, const double* value, double* x) { return *x = *value, 0; }
int bs_log_density(Model* model, bool a, bool b, const double* x, double* value) { return *value = -*x * *x / 2, 0; }

int bs_log_density_gradient(Model* model, bool a, bool b, const double* x, double* value, double* slope) {
  if ((model->faults || model->aborts) && ++model->calls > 500) {
    if (model->aborts) abort();
    *(volatile int*)NULL = 1;
  }
  return *value = -*x * *x / 2, *slope = -*x, 0;
}
