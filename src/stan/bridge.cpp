// Gives a translated Stan program those of BridgeStan's C functions that mcmcbench calls.
#include "model.hpp"

#include <stan/io/json/json_data.hpp>
#include <stan/math/prim/core/init_threadpool_tbb.hpp>

#include <cstring>
#include <sstream>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

using Point = Eigen::Map<const Eigen::VectorXd>;
using Output = Eigen::Map<Eigen::VectorXd>;

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const auto& name : names) text += (text.empty() ? "" : ",") + name;
  return text;
}

// Runs `work` with this thread's autodiff tape, and turns an exception into a status and a message.
template <typename Work>
int guarded(char** error, Work work) {
  static thread_local stan::math::ChainableStack tape;
  try {
    work();
    return 0;
  } catch (const std::exception& cause) {
    *error = strdup(cause.what());
  } catch (...) {
    *error = strdup("unknown exception");
  }
  return -1;
}

}  // namespace

struct bs_model {
  stan_model program;
  std::string free_names;
  // Indexed by whether transformed parameters, then generated quantities, are included.
  std::string names[2][2];
  int sizes[2][2];

  bs_model(stan::io::var_context& data, unsigned seed) : program(data, seed) {
    std::vector<std::string> list;
    program.unconstrained_param_names(list, false, false);
    free_names = joined(list);
    for (bool transformed : {false, true}) {
      for (bool generated : {false, true}) {
        list.clear();
        program.constrained_param_names(list, transformed, generated);
        names[transformed][generated] = joined(list);
        sizes[transformed][generated] = list.size();
      }
    }
  }

  Point point(const double* values) const { return Point(values, program.num_params_r()); }
};

using bs_rng = decltype(stan::services::util::create_rng(0, 0));

EXPORT bs_model* bs_model_construct(const char* data, unsigned seed, char** error) {
  bs_model* model = nullptr;
  guarded(error, [&] {
    // Work that `reduce_sum` gave to other threads would escape the chain's clock.
    stan::math::init_threadpool_tbb(1);
    std::istringstream text(data);
    stan::json::json_data context(text);
    model = new bs_model(context, seed);
  });
  return model;
}

EXPORT void bs_model_destruct(bs_model* model) { delete model; }

EXPORT void bs_free_error_msg(char* error) { free(error); }

EXPORT const char* bs_model_info(const bs_model*) { return "STAN_THREADS=true"; }

EXPORT const char* bs_param_unc_names(const bs_model* model) { return model->free_names.c_str(); }

EXPORT int bs_param_unc_num(const bs_model* model) { return model->program.num_params_r(); }

EXPORT const char* bs_param_names(const bs_model* model, bool transformed, bool generated) {
  return model->names[transformed][generated].c_str();
}

EXPORT int bs_param_num(const bs_model* model, bool transformed, bool generated) {
  return model->sizes[transformed][generated];
}

EXPORT bs_rng* bs_rng_construct(unsigned seed, char**) { return new bs_rng(stan::services::util::create_rng(seed, 0)); }

EXPORT void bs_rng_destruct(bs_rng* rng) { delete rng; }

EXPORT int bs_param_constrain(const bs_model* model, bool transformed, bool generated, const double* position,
                              double* values, bs_rng* rng, char** error) {
  return guarded(error, [&] {
    Eigen::VectorXd free = model->point(position), constrained;
    model->program.write_array(*rng, free, constrained, transformed, generated);
    Output(values, model->sizes[transformed][generated]) = constrained;
  });
}

EXPORT int bs_param_unconstrain(const bs_model* model, const double* values, double* position, char** error) {
  return guarded(error, [&] {
    Eigen::VectorXd constrained = Point(values, model->sizes[false][false]), free;
    model->program.unconstrain_array(constrained, free);
    Output(position, model->program.num_params_r()) = free;
  });
}

// Always with the constants and the Jacobian: dropping the constants would need the tape.
EXPORT int bs_log_density(const bs_model* model, bool, bool, const double* position, double* value, char** error) {
  return guarded(error, [&] {
    Eigen::VectorXd free = model->point(position);
    *value = model->program.log_prob<false, true>(free);
  });
}

// Always without the constants, and with the Jacobian.
EXPORT int bs_log_density_gradient(const bs_model* model, bool, bool, const double* position, double* value,
                                   double* gradient, char** error) {
  return guarded(error, [&] {
    stan::math::nested_rev_autodiff scope;
    Eigen::Matrix<stan::math::var, -1, 1> free = model->point(position);
    stan::math::var density = model->program.log_prob<true, true>(free);
    density.grad();
    *value = density.val();
    Output(gradient, free.size()) = free.adj();
  });
}
