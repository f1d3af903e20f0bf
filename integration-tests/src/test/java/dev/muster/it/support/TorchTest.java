package dev.muster.it.support;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.ArgumentsProvider;
import org.junit.jupiter.params.provider.ArgumentsSource;
import org.junit.jupiter.params.support.ParameterDeclarations;

/**
 * A test that takes a {@link Torch}, and runs once for each release under test that has the feature. Unless it
 * {@link #differs}, a plain {@code scripts/test} runs it only on the newest of those, and {@code --full} adds the oldest.
 */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest(name = "{arguments}", allowZeroInvocations = true)
@ArgumentsSource(TorchTest.Releases.class)
public @interface TorchTest {
    /** 1.8 lacks the agent flag, without which no job runs beside the store, so a test has to ask for it. */
    String since() default "1.9";

    String before() default "999.0";

    /** Narrows a costly test to these releases, such as {@code {"1.9", "2.14"}}. */
    String[] only() default {};

    /** Whether releases take different paths through it, so that even a plain run tries each. */
    boolean differs() default false;

    /** Narrows a slow test to these releases, unless releases were asked for. */
    String[] usually() default {};

    /** Leaves out releases that lack the feature between others that have it. */
    String[] except() default {};

    /** Runs once for each of these too, as a second parameter: a string, or a boolean, number or enum made of it. */
    String[] with() default {};

    final class Releases implements ArgumentsProvider {
        @Override
        public Stream<Arguments> provideArguments(ParameterDeclarations parameters, ExtensionContext context) {
            TorchTest test = context.getRequiredTestMethod().getAnnotation(TorchTest.class);
            List<Torch> releases = Torch.matrix().stream()
                    .filter(torch -> torch.atLeast(test.since()) && torch.before(test.before()))
                    .filter(torch ->
                            test.only().length == 0 || List.of(test.only()).contains(torch.release()))
                    .filter(torch -> test.usually().length == 0
                            || !Boolean.getBoolean("usualReleases")
                            || List.of(test.usually()).contains(torch.release()))
                    .filter(torch -> !List.of(test.except()).contains(torch.release()))
                    .toList();
            return enough(test, releases).stream()
                    .flatMap(torch -> test.with().length == 0
                            ? Stream.of(Arguments.of(torch))
                            : Stream.of(test.with()).map(variant -> Arguments.of(torch, variant)));
        }

        private static List<Torch> enough(TorchTest test, List<Torch> releases) {
            if (test.differs() || releases.size() < 2) {
                return releases;
            }
            Torch newest = releases.get(releases.size() - 1);
            if (Boolean.getBoolean("oneRelease")) {
                return List.of(newest);
            }
            boolean namesReleases = test.only().length + test.usually().length > 0;
            return Boolean.getBoolean("usualReleases") && !namesReleases ? List.of(releases.get(0), newest) : releases;
        }
    }
}
