// Records spans and starts an isolate for each line of its input, and answers with a line.
import 'dart:convert';
import 'dart:developer';
import 'dart:io';
import 'dart:isolate';

Future<void> main() async {
  await for (final line in stdin.transform(utf8.decoder).transform(const LineSplitter())) {
    for (var i = int.parse(line); i > 0; i--) {
      Timeline.timeSync('Work', () {});
    }
    await Isolate.run(() {});
    print('done');
  }
}
