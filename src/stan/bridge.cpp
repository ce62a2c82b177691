// Gives a translated Stan program the C functions of BridgeStan 2.9, always with the Jacobian and with no `print`.
#include "model.hpp"

#include <stan/io/chained_var_context.hpp>
#include <stan/io/json/json_data.hpp>
#include <stan/io/random_var_context.hpp>
#include <stan/math/prim/core/init_threadpool_tbb.hpp>

#include <cstring>
#include <fstream>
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
    if (error) *error = strdup(cause.what());
  } catch (...) {
    if (error) *error = strdup("unknown exception");
  }
  return -1;
}

// `data` is JSON, the path of a .json file, or nothing.
stan::json::json_data parsed(const char* data) {
  std::string text = data && *data ? data : "{}";
  if (text.size() > 5 && text.compare(text.size() - 5, 5, ".json") == 0) {
    std::ifstream file(text);
    if (!file) throw std::invalid_argument("cannot read " + text);
    return stan::json::json_data(file);
  }
  std::istringstream stream(text);
  return stan::json::json_data(stream);
}

// Each form of the density takes as long again to compile.
void require_jacobian(bool jacobian) {
  if (!jacobian) throw std::invalid_argument("this library has only jacobian=true");
}

}  // namespace

struct bs_model {
  stan_model program;
  std::string name = program.model_name();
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

  double with_constants(Eigen::VectorXd free) const { return program.log_prob<false, true>(free); }

  // The log density without its constants.
  double differentiate(const double* position, double* gradient) const {
    stan::math::nested_rev_autodiff scope;
    Eigen::Matrix<stan::math::var, -1, 1> free = point(position);
    stan::math::var density = program.log_prob<true, true>(free);
    density.grad();
    Output(gradient, free.size()) = free.adj();
    return density.val();
  }

  // The Hessian times `direction`, by central differences of the gradient.
  Eigen::VectorXd curvature(const Eigen::VectorXd& position, const Eigen::VectorXd& direction) const {
    if (direction.norm() == 0) return direction;
    double step = 6e-6 * (1 + std::abs(position.dot(direction.normalized()))) / direction.norm();
    Eigen::VectorXd ahead = position + step * direction, behind = position - step * direction;
    // Each point is overwritten with its gradient.
    differentiate(ahead.data(), ahead.data());
    differentiate(behind.data(), behind.data());
    return (ahead - behind) / (2 * step);
  }

  void unconstrain(const stan::io::var_context& values, double* position) const {
    Eigen::VectorXd free;
    program.transform_inits(values, free, nullptr);
    Output(position, program.num_params_r()) = free;
  }
};

using bs_rng = decltype(stan::services::util::create_rng(0, 0));

EXPORT const int bs_major_version = 2;
EXPORT const int bs_minor_version = 9;
EXPORT const int bs_patch_version = 0;

EXPORT bs_model* bs_model_construct(const char* data, unsigned seed, char** error) {
  bs_model* model = nullptr;
  guarded(error, [&] {
    // Work that `reduce_sum` gave to other threads would escape the chain's clock.
    stan::math::init_threadpool_tbb(1);
    stan::json::json_data context = parsed(data);
    model = new bs_model(context, seed);
  });
  return model;
}

EXPORT void bs_model_destruct(bs_model* model) { delete model; }

EXPORT void bs_free_error_msg(char* error) { free(error); }

EXPORT int bs_set_print_callback(void (*)(const char*, size_t), char**) { return 0; }

EXPORT const char* bs_name(const bs_model* model) { return model->name.c_str(); }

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
    if (generated && !rng) throw std::invalid_argument("generated quantities need a generator");
    static thread_local bs_rng unused = stan::services::util::create_rng(0, 0);
    model->program.write_array(rng ? *rng : unused, free, constrained, transformed, generated);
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

EXPORT int bs_param_unconstrain_json(const bs_model* model, const char* json, double* position, char** error) {
  return guarded(error, [&] { model->unconstrain(parsed(json), position); });
}

EXPORT int bs_log_density_gradient(const bs_model* model, bool propto, bool jacobian, const double* position,
                                   double* value, double* gradient, char** error) {
  return guarded(error, [&] {
    require_jacobian(jacobian);
    *value = model->differentiate(position, gradient);
    if (!propto) *value = model->with_constants(model->point(position));
  });
}

EXPORT int bs_log_density(const bs_model* model, bool propto, bool jacobian, const double* position, double* value,
                          char** error) {
  return guarded(error, [&] {
    require_jacobian(jacobian);
    // Only the tape knows which terms are constants.
    Eigen::VectorXd free = model->point(position);
    *value = propto ? model->differentiate(position, free.data()) : model->with_constants(std::move(free));
  });
}

EXPORT int bs_log_density_hessian_vector_product(const bs_model* model, bool propto, bool jacobian,
                                                 const double* position, const double* direction, double* value,
                                                 double* product, char** error) {
  if (bs_log_density(model, propto, jacobian, position, value, error)) return -1;
  return guarded(error, [&] {
    Output(product, model->program.num_params_r()) = model->curvature(model->point(position), model->point(direction));
  });
}

EXPORT int bs_log_density_hessian(const bs_model* model, bool propto, bool jacobian, const double* position,
                                  double* value, double* gradient, double* hessian, char** error) {
  if (bs_log_density_gradient(model, propto, jacobian, position, value, gradient, error)) return -1;
  return guarded(error, [&] {
    int size = model->program.num_params_r();
    for (int column = 0; column < size; ++column) {
      Output(hessian + column * size, size) =
          model->curvature(model->point(position), Eigen::VectorXd::Unit(size, column));
    }
  });
}

EXPORT int bs_param_initialize(const bs_model* model, const char* json, bs_rng* rng, double radius, int tries,
                               bool jacobian, double* position, char** error) {
  return guarded(error, [&] {
    require_jacobian(jacobian);
    stan::json::json_data given = parsed(json);
    for (int attempt = 0; attempt < tries; ++attempt) {
      stan::io::random_var_context random(model->program, *rng, radius, radius == 0);
      model->unconstrain(stan::io::chained_var_context(given, random), position);
      double value;
      if (!bs_log_density(model, false, true, position, &value, nullptr) && std::isfinite(value)) return;
    }
    throw std::domain_error("the log density was not finite at any start");
  });
}
