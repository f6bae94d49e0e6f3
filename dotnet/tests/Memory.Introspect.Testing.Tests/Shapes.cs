namespace Memory.Introspect.Testing.Tests.Shapes;

internal interface IShape;

internal interface IHolder<out T>;

internal class Circle(byte[] pixels) : IShape
{
    public byte[] Pixels => pixels;
}

internal sealed class Ring(byte[] pixels) : Circle(pixels);

internal sealed class Box<T> : IShape, IHolder<T>;

internal sealed class BadShapeException : FormatException;
