package dev.muster.it.diagnosis;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.logging.Level;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;
import org.openqa.selenium.logging.LoggingPreferences;

/** The system's Chromium, headless. Selenium is given both programs, so it downloads nothing. */
final class Browser implements AutoCloseable {
    /** A name that leads to loopback, as a stranger's does after DNS rebinding. No other name resolves. */
    static final String REBOUND_NAME = "rebound.test";

    private static final Path SCREENSHOTS = Project.ROOT.resolve("integration-tests/target/screenshots");
    private static final int WIDTH = 1200;

    final ChromeDriver driver;

    Browser(Path profile) {
        ChromeOptions options = new ChromeOptions()
                .setBinary(Requires.program("chromium").toFile())
                .addArguments("--headless", "--disable-gpu", "--disable-quic", "--no-first-run")
                .addArguments("--disable-background-networking", "--disable-component-update", "--disable-sync")
                .addArguments("--user-data-dir=" + profile, "--window-size=" + WIDTH + ",1400", "--no-proxy-server")
                .addArguments(
                        "--host-resolver-rules=MAP " + REBOUND_NAME + " 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        if (Requires.isRoot()) {
            options.addArguments("--no-sandbox");
        }
        LoggingPreferences logs = new LoggingPreferences();
        logs.enable(LogType.BROWSER, Level.SEVERE);
        options.setCapability(ChromeOptions.LOGGING_PREFS, logs);
        ChromeDriverService service = new ChromeDriverService.Builder()
                .usingDriverExecutable(Requires.program("chromedriver").toFile())
                .build();
        driver = new ChromeDriver(service, options);
    }

    void open(Object url) {
        driver.get("about:blank");
        errors();
        driver.get(url.toString());
    }

    /** The visible text of what the selector matches, read in one step as the page may be updating. */
    String text(String selector) {
        return (String) driver.executeScript(
                "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
                        + ".map(e => e.innerText.replace(/\\s+/g, ' ')).join('\\n')",
                selector);
    }

    void awaitText(String selector, String... parts) {
        eventually().untilAsserted(() -> assertThat(text(selector)).containsSubsequence(parts));
    }

    long count(String selector) {
        return (Long) driver.executeScript("return document.querySelectorAll(arguments[0]).length", selector);
    }

    /** Script errors, policy violations and failed requests since the last call. */
    List<String> errors() {
        return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
                .map(LogEntry::getMessage)
                .toList();
    }

    /** Saves the whole page under {@code target/screenshots}, for people to look at. */
    void screenshot(String name) throws IOException {
        screenshot(name, WIDTH, "light");
    }

    void screenshot(String name, int width, String colourScheme) throws IOException {
        driver.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", colourScheme))));
        resize(width, 100);
        resize(width, (Long) driver.executeScript("return document.documentElement.scrollHeight"));
        assertThat(driver.executeScript("return document.documentElement.scrollWidth"))
                .as("the page's width, which must need no sideways scrolling")
                .isEqualTo((long) width);
        Path file = Files.createDirectories(SCREENSHOTS).resolve(name + ".png");
        Files.write(file, driver.getScreenshotAs(OutputType.BYTES));
        driver.executeCdpCommand("Emulation.setEmulatedMedia", Map.of());
        driver.executeCdpCommand("Emulation.clearDeviceMetricsOverride", Map.of());
        awaitFrame();
    }

    @Override
    public void close() {
        driver.quit();
    }

    private void resize(int width, long height) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false));
        awaitFrame();
    }

    private void awaitFrame() {
        driver.executeAsyncScript("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))");
    }
}
