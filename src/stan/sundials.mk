# Read after build.mk, for a library whose program calls a SUNDIALS solver. CmdStan's own archives of those lack
# -fPIC, so the same sources are compiled once more, into $MCMCBENCH_SUNDIALS.

MCMCBENCH_SOURCES = $(patsubst %.o,%.c,$(sort $(SUNDIALS_CVODES) $(SUNDIALS_IDAS) $(SUNDIALS_KINSOL) $(SUNDIALS_NVECSERIAL)))

MCMCBENCH_LIBRARIES = "$$MCMCBENCH_SUNDIALS" $(LDLIBS) $(MPI_TARGETS) $(TBB_TARGETS)

.PHONY: mcmcbench-sundials

mcmcbench-library: mcmcbench-sundials

mcmcbench-sundials:
	test -f "$$MCMCBENCH_SUNDIALS" || { \
	  $(CXX) -w -O2 -fPIC $(CXXFLAGS_SUNDIALS) $(CPPFLAGS_SUNDIALS) $(INC_SUNDIALS) \
	    -include $(SUNDIALS)/include/stan_sundials_printf_override.hpp \
	    -r -nostdlib -o "$$MCMCBENCH_BUILD/sundials.o" -x c $(MCMCBENCH_SOURCES) && \
	  mv "$$MCMCBENCH_BUILD/sundials.o" "$$MCMCBENCH_SUNDIALS"; }
