// Hands this thread to the library that is built from peer_dart.c.
import 'dart:ffi';

void main(List<String> arguments) {
  DynamicLibrary.open(arguments.single).lookupFunction<Void Function(), void Function()>('serve')();
}
