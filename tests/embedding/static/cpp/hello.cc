// What the size of load.cc is measured against.

#include <iostream>

int main() { std::cout << "hello\n"; }
