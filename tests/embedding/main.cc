bool copiesThroughItsOwnClasses();

int main() { return copiesThroughItsOwnClasses() ? 0 : 1; }
