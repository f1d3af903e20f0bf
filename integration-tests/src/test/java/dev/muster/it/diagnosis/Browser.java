package dev.muster.it.diagnosis;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Host;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.logging.Level;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;
import org.openqa.selenium.logging.LoggingPreferences;

/** The system's Chromium, headless. Selenium is given both programs, so it downloads nothing. */
public final class Browser implements AutoCloseable {
    /** A name that leads to loopback, as a stranger's does after DNS rebinding. No other name resolves. */
    static final String REBOUND_NAME = "rebound.test";

    private static final Path SCREENSHOTS = Project.ROOT.resolve("integration-tests/target/screenshots");
    private static final int WIDTH = 1200;
    private static final int HEIGHT = 1400;
    private static final int CELL_PITCH = 34;

    public final ChromeDriver driver;

    public Browser(Path profile) {
        this(profile, Host.LOCAL);
    }

    /** It runs on that host, and reaches only its address and loopback. */
    public Browser(Path profile, Host host) {
        ChromeOptions options = new ChromeOptions()
                .setBinary(chromiumOn(host, profile).toFile())
                // Unlike a port, a pipe leads into a network namespace.
                .addArguments("--remote-debugging-pipe")
                .addArguments("--headless", "--disable-gpu", "--disable-quic", "--no-first-run")
                .addArguments("--disable-background-networking", "--disable-component-update", "--disable-sync")
                .addArguments(
                        "--user-data-dir=" + profile, "--window-size=" + WIDTH + "," + HEIGHT, "--no-proxy-server")
                .addArguments("--host-resolver-rules=MAP " + REBOUND_NAME
                        + " 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE " + host.address());
        if (Requires.isRoot() || !host.equals(Host.LOCAL)) {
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

    public void open(Object url) {
        driver.get("about:blank");
        errors();
        driver.get(url.toString());
        if (count("#loading") > 0) {
            assertThat(count("header"))
                    .as(() -> "the page is drawn, in spite of " + errors())
                    .isOne();
        }
    }

    /** The visible text of what the selector matches, read in one step as the page may be updating. */
    public String text(String selector) {
        return (String) driver.executeScript(
                "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
                        + ".map(e => e.innerText.replace(/\\s+/g, ' ')).join('\\n')",
                selector);
    }

    public void awaitText(String selector, String... parts) {
        eventually().untilAsserted(() -> assertThat(text(selector)).containsSubsequence(parts));
    }

    public long count(String selector) {
        return (Long) driver.executeScript("return document.querySelectorAll(arguments[0]).length", selector);
    }

    public WebElement find(String selector) {
        eventually(selector + " is on the page").until(() -> count(selector) > 0);
        return driver.findElement(By.cssSelector(selector));
    }

    public void click(String selector) {
        WebElement element = find(selector);
        // At the top edge it would be under the header, which stays in view.
        driver.executeScript("arguments[0].scrollIntoView({block: 'center'})", element);
        element.click();
    }

    /** Types over what the field holds. */
    public void type(String selector, String text) {
        find(selector).sendKeys(Keys.chord(Keys.CONTROL, "a"), Keys.BACK_SPACE, text);
    }

    /** Leaves the pointer on a cell in the first row of a small run's grid. */
    public Actions pointAt(String gridSelector, int cell) {
        WebElement grid = find(gridSelector);
        return new Actions(driver)
                .moveToElement(
                        grid,
                        cell * CELL_PITCH + CELL_PITCH / 2 - grid.getSize().getWidth() / 2,
                        0);
    }

    /** Presses a command's button, and returns what a paste then gives. */
    public String copy(String commandSelector) {
        click(commandSelector + " button");
        WebElement field = (WebElement)
                driver.executeScript("return document.body.appendChild(document.createElement('textarea'))");
        field.sendKeys(Keys.chord(Keys.CONTROL, "v"));
        return (String) driver.executeScript("arguments[0].remove(); return arguments[0].value", field);
    }

    /** How many visible elements have a green text, of either theme. */
    public long green() {
        return (Long) driver.executeScript("""
                const probe = document.body.appendChild(document.createElement('i'));
                probe.style.color = 'var(--good)';
                const green = getComputedStyle(probe).color;
                probe.remove();
                return [...document.querySelectorAll('header *, #findings *, #jobs *')]
                    .filter(one => one.checkVisibility() && getComputedStyle(one).color === green).length""");
    }

    /** Script errors, policy violations and failed requests since the last call. */
    public List<String> errors() {
        return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
                .map(LogEntry::getMessage)
                .toList();
    }

    /** Saves the whole page under {@code target/screenshots}, for people to look at. */
    public void screenshot(String name) throws IOException {
        screenshot(name, WIDTH, "light");
    }

    public void screenshot(String name, int width, String colourScheme) throws IOException {
        prefer(colourScheme);
        resize(width, 100);
        resize(width, (Long) driver.executeScript("return document.documentElement.scrollHeight"));
        // The page is live, and a line more since then brings a scroll bar that narrows it.
        assertThat(driver.executeScript(
                        "const page = document.documentElement; return page.scrollWidth - page.clientWidth"))
                .as("how far the page can be scrolled sideways")
                .isEqualTo(0L);
        Path file = Files.createDirectories(SCREENSHOTS).resolve(name + ".png");
        Files.write(file, driver.getScreenshotAs(OutputType.BYTES));
        restore();
    }

    void prefer(String colourScheme) {
        driver.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", colourScheme))));
    }

    /** Undoes {@link #prefer} and {@link #resize}. */
    public void restore() {
        driver.executeCdpCommand("Emulation.setEmulatedMedia", Map.of());
        driver.executeCdpCommand("Emulation.clearDeviceMetricsOverride", Map.of());
        awaitFrame();
    }

    @Override
    public void close() {
        driver.quit();
    }

    private static Path chromiumOn(Host host, Path folder) {
        Path chromium = Requires.program("chromium");
        if (host.equals(Host.LOCAL)) {
            return chromium;
        }
        String command = Stream.concat(host.prefix().stream(), Stream.of(chromium.toString()))
                .map(word -> "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" "));
        try {
            Path script = Files.writeString(
                    Files.createDirectories(folder).resolve("chromium"), "#!/bin/sh\nexec " + command + " \"$@\"\n");
            return Files.setPosixFilePermissions(script, PosixFilePermissions.fromString("rwx------"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void resize(int width, long height) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false));
        awaitFrame();
    }

    private void awaitFrame() {
        driver.executeAsyncScript("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))");
    }
}
