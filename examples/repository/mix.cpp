unsigned long mix(unsigned long state) {
  for (int round = 0; round < 500000; ++round) state = (state ^ (state >> 31)) * 0x9e3779b97f4a7c15;
  return state;
}
