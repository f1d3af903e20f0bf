package dev.muster.internal;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import org.junit.jupiter.api.Test;

class LayeringTest {
    private static final List<String> TOP_DOWN = List.of(
            "cli",
            "agent",
            "admin",
            "api",
            "monitor",
            "cluster",
            "server",
            "replica",
            "history",
            "link",
            "process",
            "transport",
            "diagnosis",
            "store",
            "positions",
            "declared",
            "lifetimes",
            "runs",
            "torch",
            "keyspace",
            "limits",
            "time",
            "state");
    private static final String[] CORE = packages(TOP_DOWN.subList(TOP_DOWN.indexOf("diagnosis"), TOP_DOWN.size()));
    private static final JavaClasses SERVER = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("dev.muster.internal");

    @Test
    void packagesPointOneWay() {
        classes().should().resideInAnyPackage(packages(TOP_DOWN)).check(SERVER);
        for (int layer = 1; layer < TOP_DOWN.size(); layer++) {
            noClasses()
                    .that()
                    .resideInAnyPackage(packages(List.of(TOP_DOWN.get(layer))))
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(packages(TOP_DOWN.subList(0, layer)))
                    .check(SERVER);
        }
    }

    @Test
    void runsDoNotKnowTheRulesThatPlaceThem() {
        noClasses()
                .that()
                .resideInAPackage("dev.muster.internal.runs")
                .or()
                .resideInAPackage("..lifetimes")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("..runs.rules")
                .check(SERVER);
    }

    @Test
    void theCoreUsesNoLibraryAndNoSocket() {
        classes()
                .that()
                .resideInAnyPackage(CORE)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(
                        "",
                        "dev.muster..",
                        "org.jspecify..",
                        "java.lang..",
                        "java.util",
                        "java.util.function",
                        "java.util.stream",
                        "java.io",
                        "java.nio",
                        "java.nio.charset")
                .check(SERVER);
    }

    @Test
    void theCoreHasNoClockThreadOrChanceOfItsOwn() {
        noClasses()
                .that()
                .resideInAnyPackage(CORE)
                .should()
                .dependOnClassesThat()
                .haveNameMatching("java\\.(lang\\.Thread|util\\.(Date|Timer|Random))")
                .orShould()
                .callMethod(System.class, "nanoTime")
                .orShould()
                .callMethod(System.class, "currentTimeMillis")
                .check(SERVER);
    }

    private static String[] packages(List<String> layers) {
        return layers.stream()
                .map(layer -> "dev.muster.internal." + layer + "..")
                .toArray(String[]::new);
    }
}
