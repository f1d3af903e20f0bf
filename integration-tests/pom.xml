<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.muster</groupId>
    <artifactId>muster-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>integration-tests</artifactId>
  <description>Tests with real PyTorch, Prometheus, a browser and containers; the benchmark</description>

  <properties>
    <!-- Test classes that run at once. Each often waits for its processes, so two leave a quarter of two cores idle. -->
    <forks>3</forks>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.muster</groupId>
      <artifactId>protocol</artifactId>
    </dependency>
    <!-- Tests start muster.jar as a process. This only orders the build. -->
    <dependency>
      <groupId>dev.muster</groupId>
      <artifactId>store-server</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
    </dependency>
    <dependency>
      <groupId>org.testcontainers</groupId>
      <artifactId>testcontainers</artifactId>
      <version>2.0.5</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.seleniumhq.selenium</groupId>
      <artifactId>selenium-chrome-driver</artifactId>
      <version>4.53.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.jfree</groupId>
      <artifactId>jfreechart</artifactId>
      <version>1.5.6</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <configuration>
          <forkCount>${forks}</forkCount>
          <!-- These JVMs mostly wait, and the processes that they test need the cores. -->
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
          <!-- So the longest class, the cluster's fail-overs, does not come last and run alone. -->
          <runOrder>alphabetical</runOrder>
          <systemPropertyVariables>
            <!-- Each JVM hands out ports from a share of its own. -->
            <fork.count>${forks}</fork.count>
            <fork.number>$${surefire.forkNumber}</fork.number>
            <!-- The packages under test are built once in each run. -->
            <run.id>${maven.build.timestamp}</run.id>
            <!-- The image under test is built with this Maven, from this repository. -->
            <maven.home>${maven.home}</maven.home>
            <maven.repository>${settings.localRepository}</maven.repository>
            <engine.host>${env.DOCKER_HOST}</engine.host>
          </systemPropertyVariables>
          <!-- Testcontainers would prefer it to the engine that the tests choose. -->
          <excludedEnvironmentVariables>DOCKER_HOST</excludedEnvironmentVariables>
          <environmentVariables>
            <!-- Without these, Testcontainers would pull images of its own. -->
            <TESTCONTAINERS_RYUK_DISABLED>true</TESTCONTAINERS_RYUK_DISABLED>
            <TESTCONTAINERS_CHECKS_DISABLE>true</TESTCONTAINERS_CHECKS_DISABLE>
            <TESTCONTAINERS_HOST_OVERRIDE>127.0.0.1</TESTCONTAINERS_HOST_OVERRIDE>
          </environmentVariables>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
