package dev.muster.it.diagnosis;

import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** For a class whose tests share one browser, as each start takes seconds. */
public abstract class InBrowser {
    protected static Browser browser;

    @BeforeAll
    protected static void startBrowser(@TempDir Path profile) {
        browser = new Browser(profile);
    }

    @AfterAll
    protected static void stopBrowser() {
        if (browser != null) {
            browser.close();
            browser = null;
        }
    }

    @AfterEach
    protected void leaveThePage() {
        browser.restore();
        browser.open("about:blank");
    }
}
