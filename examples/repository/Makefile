CXXFLAGS = -O2

bench: bench.o mix.o
	$(CXX) $^ -lbenchmark -o $@
