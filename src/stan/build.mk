# Read after CmdStan's makefile, whose compiler and flags it uses. It writes only to $MCMCBENCH_BUILD and
# $MCMCBENCH_MAIN.

# Nothing here reorders arithmetic or drops one of Stan's own checks.
MCMCBENCH_FAST = -O3 -DNDEBUG -fno-math-errno

# Every autodiff operation reaches the thread's tape, which a shared library does slowly by default.
MCMCBENCH_SHARED = -fPIC -fvisibility=hidden -fvisibility-inlines-hidden \
  $(shell $(CXX) -mtls-dialect=gnu2 -E -x c++ /dev/null >/dev/null 2>&1 && echo -mtls-dialect=gnu2)

MCMCBENCH_LIBRARIES = $(LDLIBS) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS)

.PHONY: mcmcbench-library mcmcbench-sampler mcmcbench-optimized-sampler

# Without AVX: with it Eigen's sums depend on addresses, and so draws would depend on the thread.
mcmcbench-library:
	$(COMPILE.cpp) -w $(MCMCBENCH_FAST) $(MCMCBENCH_SHARED) -o "$$MCMCBENCH_BUILD/model.o" "$$MCMCBENCH_BUILD/bridge.cpp"
	$(LINK.cpp) -shared -fPIC -o "$$MCMCBENCH_BUILD/built" "$$MCMCBENCH_BUILD/model.o" $(MCMCBENCH_LIBRARIES)

mcmcbench-sampler:
	$(COMPILE.cpp) -w -x c++ -o "$$MCMCBENCH_BUILD/model.o" "$$MCMCBENCH_BUILD/model.hpp"
	$(LINK.cpp) -o "$$MCMCBENCH_BUILD/built" "$$MCMCBENCH_BUILD/model.o" $(CMDSTAN_MAIN_O) $(MCMCBENCH_LIBRARIES)

# AVX changes how Eigen allocates, so CmdStan's prebuilt main object would free the model's vectors wrongly.
mcmcbench-optimized-sampler:
	test -f "$$MCMCBENCH_MAIN" || { \
	  $(COMPILE.cpp) -w $(MCMCBENCH_FAST) $(MCMCBENCH_CPU) -o "$$MCMCBENCH_BUILD/main.o" $(CMDSTAN_MAIN) && \
	  mv "$$MCMCBENCH_BUILD/main.o" "$$MCMCBENCH_MAIN"; }
	$(COMPILE.cpp) -w $(MCMCBENCH_FAST) $(MCMCBENCH_CPU) -x c++ -o "$$MCMCBENCH_BUILD/model.o" "$$MCMCBENCH_BUILD/model.hpp"
	$(LINK.cpp) -o "$$MCMCBENCH_BUILD/built" "$$MCMCBENCH_BUILD/model.o" "$$MCMCBENCH_MAIN" $(MCMCBENCH_LIBRARIES)
