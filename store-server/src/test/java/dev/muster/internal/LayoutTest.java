package dev.muster.internal;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackages;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Holds the wings and rooms of docs/internals/design.md. */
class LayoutTest {
    private static final JavaClasses SERVER = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("dev.muster.internal");

    /** The same input must give the same result there: on every member, and in every replay of a test's seed. */
    private static final String[] DETERMINISTIC =
            packages("core explain.positions explain.diagnosis explain.causes explain.attempts host.replica");

    @Test
    void everyClassIsInAWing() {
        classes()
                .should()
                .resideInAnyPackage(packages("core explain net host web node cli"))
                .check(SERVER);
    }

    @ParameterizedTest
    @CsvSource({
        "core, core",
        "explain, explain core",
        "net, net explain.positions core",
        "host, host net explain core",
        "web, web host net explain core",
        "node, node net explain core",
        "host.replica, host.replica net.link explain.history core"
    })
    void aWingUsesOnlyThoseThatItMay(String wing, String allowed) {
        noClasses()
                .that()
                .resideInAnyPackage(packages(wing))
                .should()
                .dependOnClassesThat(
                        resideInAPackage("dev.muster.internal..").and(resideOutsideOfPackages(packages(allowed))))
                .check(SERVER);
    }

    @Test
    void roomsFormNoCycle() {
        slices().matching("dev.muster.internal.(**)").should().beFreeOfCycles().check(SERVER);
    }

    @Test
    void onlyTheClusterKnowsRatis() {
        noClasses()
                .that()
                .resideOutsideOfPackages(packages("host.cluster"))
                .should()
                .dependOnClassesThat()
                .resideInAPackage("org.apache.ratis..")
                .check(SERVER);
    }

    @Test
    void runsDoNotKnowTheRulesThatPlaceThem() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.muster.internal.core.runs", "..lifetimes")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("..runs.rules")
                .check(SERVER);
    }

    @Test
    void deterministicCodeUsesNoLibraryAndNoSocket() {
        classes()
                .that()
                .resideInAnyPackage(DETERMINISTIC)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(
                        "",
                        "dev.muster..",
                        "org.jspecify..",
                        "java.lang..",
                        "java.util",
                        "java.util.function",
                        "java.util.regex",
                        "java.util.stream",
                        "java.io",
                        "java.nio",
                        "java.nio.charset")
                .check(SERVER);
    }

    @Test
    void deterministicCodeHasNoClockThreadOrChanceOfItsOwn() {
        noClasses()
                .that()
                .resideInAnyPackage(DETERMINISTIC)
                .should()
                .dependOnClassesThat()
                .haveNameMatching("java\\.(lang\\.Thread|util\\.(Date|Timer|Random|UUID))")
                .orShould()
                .callMethod(System.class, "nanoTime")
                .orShould()
                .callMethod(System.class, "currentTimeMillis")
                .orShould()
                .callMethod(Math.class, "random")
                .check(SERVER);
    }

    private static String[] packages(String names) {
        return Arrays.stream(names.split(" "))
                .map(name -> "dev.muster.internal." + name + "..")
                .toArray(String[]::new);
    }
}
