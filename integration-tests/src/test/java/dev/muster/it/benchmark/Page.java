package dev.muster.it.benchmark;

import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Font;
import java.awt.Graphics2D;
import java.awt.Rectangle;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.math.RoundingMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import javax.imageio.ImageIO;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.axis.CategoryAxis;
import org.jfree.chart.axis.NumberAxis;
import org.jfree.chart.labels.ItemLabelAnchor;
import org.jfree.chart.labels.ItemLabelPosition;
import org.jfree.chart.labels.StandardCategoryItemLabelGenerator;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.plot.PlotOrientation;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.chart.ui.TextAnchor;
import org.jfree.data.category.DefaultCategoryDataset;

/** Puts results into a page of the manual, between two marks, and draws their plot beside it. */
final class Page {
    static final String BEGIN = "<!-- scripts/benchmark --write replaces what follows -->\n";
    static final String END = "<!-- end of what it replaces -->\n";

    private static final List<Color> COLOURS = List.of(new Color(0x8C8C8C), new Color(0x0B5CAD), new Color(0x6DB3F2));
    private static final Set<Figure> STEPS = Set.of(Figure.INIT, Figure.SUBGROUPS, Figure.REQUESTS);
    private static final Font FONT = new Font(Font.SANS_SERIF, Font.PLAIN, 15);
    private static final int WIDTH = 1000;
    private static final int HEIGHT_OF_BAR = 24;
    private static final int HEIGHT_OF_FRAME = 130;

    private final Path file;

    /** Fails at once, not after minutes of measuring, if the page lacks its marks. */
    Page(Path file) throws IOException {
        this.file = file;
        String text = Files.readString(file);
        if (!text.contains(BEGIN) || text.indexOf(END) < text.indexOf(BEGIN)) {
            throw new IOException(file + " must hold these two lines:\n" + BEGIN + END);
        }
    }

    void write(Results results, String conditions) throws IOException {
        String plot = file.getFileName().toString().replaceFirst("\\.md$", "") + ".png";
        draw(results, file.resolveSibling(plot));
        String text = Files.readString(file);
        Files.writeString(
                file,
                text.substring(0, text.indexOf(BEGIN)) + BEGIN + "\n![A real job's steps, and the CPU of each burst]("
                        + plot + ")\n\n" + results.table() + "\n" + conditions + "\n\n"
                        + text.substring(text.indexOf(END)));
    }

    /** One chart above the other, each with its own scale. */
    private static void draw(Results results, Path image) throws IOException {
        DefaultCategoryDataset steps = new DefaultCategoryDataset();
        DefaultCategoryDataset bursts = new DefaultCategoryDataset();
        for (Workload workload : results.workloads()) {
            Figure first = workload.rows().get(0).figure();
            for (Contender contender : results.contenders()) {
                for (Row row : workload.rows()) {
                    if (STEPS.contains(row.figure())) {
                        steps.addValue(
                                results.median(workload.id(), contender, row.figure()),
                                contender.name(),
                                plain(row.label()));
                    }
                }
                if (!workload.musterOnly() && (first == Figure.CPU || first == Figure.ALL_CPU)) {
                    bursts.addValue(
                            results.median(workload.id(), contender, first), contender.name(), plain(workload.title()));
                }
            }
        }
        BufferedImage both = new BufferedImage(WIDTH, heightOf(steps) + heightOf(bursts), BufferedImage.TYPE_INT_RGB);
        Graphics2D pen = both.createGraphics();
        chartOf(steps, "A real job, in milliseconds; less is better")
                .draw(pen, new Rectangle(0, 0, WIDTH, heightOf(steps)));
        chartOf(bursts, "CPU in milliseconds, with that of any muster run; less is better")
                .draw(pen, new Rectangle(0, heightOf(steps), WIDTH, heightOf(bursts)));
        ImageIO.write(both, "png", image.toFile());
    }

    private static String plain(String markdown) {
        return markdown.replace("`", "");
    }

    private static int heightOf(DefaultCategoryDataset data) {
        return HEIGHT_OF_FRAME + HEIGHT_OF_BAR * data.getRowCount() * data.getColumnCount();
    }

    private static JFreeChart chartOf(DefaultCategoryDataset data, String axisLabel) {
        CategoryAxis workloads = new CategoryAxis();
        workloads.setTickLabelFont(FONT);
        workloads.setMaximumCategoryLabelWidthRatio(0.4f);
        workloads.setLowerMargin(0.01);
        workloads.setUpperMargin(0.01);
        NumberAxis millis = new NumberAxis(axisLabel);
        millis.setLabelFont(FONT);
        millis.setTickLabelFont(FONT);
        millis.setUpperMargin(0.1);
        CategoryPlot plot = new CategoryPlot(data, workloads, millis, bars());
        plot.setOrientation(PlotOrientation.HORIZONTAL);
        plot.setOutlineVisible(false);
        plot.setRangeGridlinePaint(new Color(0xE4E4E4));
        plot.setRangeGridlineStroke(new BasicStroke(1));
        JFreeChart chart = new JFreeChart(plot);
        chart.setBackgroundPaint(Color.WHITE);
        chart.getLegend().setItemFont(FONT);
        return chart;
    }

    private static BarRenderer bars() {
        BarRenderer bars = new BarRenderer();
        bars.setBarPainter(new StandardBarPainter());
        bars.setShadowVisible(false);
        bars.setItemMargin(0.05);
        DecimalFormat asInTable = new DecimalFormat("#,##0", DecimalFormatSymbols.getInstance(Locale.ROOT));
        asInTable.setRoundingMode(RoundingMode.HALF_UP);
        bars.setDefaultItemLabelGenerator(new StandardCategoryItemLabelGenerator("{2}", asInTable));
        bars.setDefaultItemLabelFont(FONT.deriveFont(13f));
        bars.setDefaultItemLabelsVisible(true);
        bars.setDefaultPositiveItemLabelPosition(
                new ItemLabelPosition(ItemLabelAnchor.OUTSIDE3, TextAnchor.CENTER_LEFT));
        for (int series = 0; series < COLOURS.size(); series++) {
            bars.setSeriesPaint(series, COLOURS.get(series));
        }
        return bars;
    }
}
