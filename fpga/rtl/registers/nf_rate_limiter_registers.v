// Generated from fpga/registers/rate_limiter.yaml by `make reference`.
`default_nettype none

module nf_rate_limiter_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output wire [7:0] refill_slot,
    output reg  refill_start,
    input  wire refill_done,
    output wire [7:0] buckets_slot,
    output wire [86:0] buckets_forward,
    output wire [86:0] buckets_reverse,
    output wire buckets_shared,
    output reg  buckets_start,
    input  wire buckets_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [191:0] buffer = 0;
    reg [2:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_depth;
    reg at_chains;
    reg at_refill;
    reg at_buckets;

    wire unused = &{address, waiting, is_read};
    assign refill_slot = buffer[7:0];
    assign {buckets_shared, buckets_reverse, buckets_forward, buckets_slot} = buffer[182:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_refill <= reg_addr[15:0] == 16'd4;
            at_buckets <= reg_addr[15:3] == 13'd1;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[2:0] & (({3{at_buckets}} & 3'd7));
        readable <= at_identity || at_width || at_depth || at_chains;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 6 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h40046514;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        refill_start <= 1'b0;
        if (writing && at_refill) {refill_start, waiting, answering} <= 3'b110;
        if (waiting && at_refill && refill_done) {waiting, answering} <= 2'b01;

        buckets_start <= 1'b0;
        if (writing && at_buckets && word == 5) {buckets_start, waiting, answering} <= 3'b110;
        if (waiting && at_buckets && buckets_done) {waiting, answering} <= 2'b01;

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            refill_start <= 1'b0;
            buckets_start <= 1'b0;
            reg_rdata <= 32'd0;
        end
    end
endmodule

`default_nettype wire
