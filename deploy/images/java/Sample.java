import java.util.List;
import java.util.stream.Collectors;

/** Compiled once as the image is built, to make javac load the classes that everyday code needs. */
public class Sample {
    enum Size { SMALL, LARGE }

    record Item(String name, Size size) {}

    public static void main(String[] args) throws Exception {
        var items = List.of(new Item("a", Size.SMALL));
        try (var reader = new java.io.StringReader("")) {
            for (Item item : items) {
                int weight = switch (item.size()) {
                    case SMALL -> 1;
                    case LARGE -> reader.read();
                };
                System.out.println(item.name() + weight);
            }
        }
        System.out.println(items.stream().filter(item -> item != null).map(Item::name).collect(Collectors.joining()));
    }
}
