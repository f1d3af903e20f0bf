package dev.muster.internal.node.process;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Variables, as raw NAME=value words in their order. */
record Environment(List<String> words) {
    Optional<String> get(String name) {
        return words.stream()
                .filter(word -> word.startsWith(name + "="))
                .map(word -> word.substring(name.length() + 1))
                .findFirst();
    }

    Environment with(Supervisor.Additions additions) {
        List<String> changed = new ArrayList<>(words);
        additions.set().forEach((name, value) -> set(changed, name, RawText.of(value)));
        additions.prependToPath().forEach((name, value) -> {
            String old = new Environment(changed).get(name).orElse("");
            set(changed, name, old.isEmpty() ? RawText.of(value) : RawText.of(value) + ":" + old);
        });
        return new Environment(changed);
    }

    private static void set(List<String> words, String name, String value) {
        words.removeIf(word -> word.startsWith(name + "="));
        words.add(name + "=" + value);
    }
}
